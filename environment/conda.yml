# The full environment, with Gazebo. ./run creates it and adds pip.txt.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - pip
  - cmake=3
  - make
  - spot=2.16
  - gz-sim=10.1
  - gz-sim-python=10.1
  - gz-transport-python=15.0
  - gz-msgs-python=12.0
  - gz-math-python=9.0
  - sdformat-python=16.0
  - pytorch=2.10  # the solver takes a CUDA build where there is a GPU
  - matplotlib-base=3.11
  - networkx=3.6
  - numba=0.68
  - numpy=2.4
  - pillow=12.3
  - pydantic=2.14
  - pyyaml=6.0
  - safetensors=0.8
  - scipy=1.17
  - shapely=2.1
  - tqdm=4.70
  - mypy=2.3
  - pytest=9.1
  - ruff=0.16
