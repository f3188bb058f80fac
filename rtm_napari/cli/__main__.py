import sys

from rtm_napari.cli import main

sys.exit(main())
