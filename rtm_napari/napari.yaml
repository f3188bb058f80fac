name: rtm-napari
display_name: Region Topics
visibility: public
categories: ["Segmentation", "Annotation"]
contributions:
  commands:
    - id: rtm-napari.dock
      title: Make class masks
      python_name: rtm_napari.dock:MainDock
    - id: rtm-napari.read_project
      title: Open an rtm-napari project
      python_name: rtm_napari.reader:get_reader
    - id: rtm-napari.tissue
      title: Load the tissue sample
      python_name: rtm_napari.launch:tissue
    - id: rtm-napari.scenes
      title: Load the scenes sample
      python_name: rtm_napari.launch:scenes
  widgets:
    - command: rtm-napari.dock
      display_name: Make masks
  readers:
    - command: rtm-napari.read_project
      filename_patterns: ["*project.json"]
      accepts_directories: false
  sample_data:
    - command: rtm-napari.tissue
      key: tissue
      display_name: Stained tissue tiles
    - command: rtm-napari.scenes
      key: scenes
      display_name: Generated scenes
