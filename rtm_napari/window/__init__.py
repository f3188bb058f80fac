"""The dock, its controller and the layers it keeps in the viewer."""
