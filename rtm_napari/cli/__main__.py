import sys

from rtm_napari.cli.app import main

sys.exit(main())
