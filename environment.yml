# conda env create -f environment.yml && conda activate pemlife, then `pemlife run`, `pytest` or `jupyter lab`.
# A test keeps this list in step with pyproject.toml.
name: pemlife
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - charset-normalizer>=3.4.2
  - ipykernel>=7.0
  - ipython>=8.0
  - ipywidgets>=8.1
  - joblib>=1.4
  - jupyter_client>=8.10
  - jupyterlab>=4.2
  - lazy-loader>=0.4
  - matplotlib-base>=3.9
  - nbformat>=5.10
  - numba>=0.61
  - numpy>=2.0
  - pandas>=2.2.2
  - papermill>=2.6
  - polars>=1.44.2
  - pooch>=1.8.1
  - pytorch-cpu>=2.5
  - pyyaml>=6.0
  - pyzmq>=25
  - scipy>=1.14
  - seaborn>=0.13
  - threadpoolctl>=3.5
  - tqdm>=4.66
  # for the tests
  - beautifulsoup4>=4.12
  - distributed>=2025.1
  - hatchling>=1.27
  - hypothesis>=6.100
  - mypy>=1.13
  - nbval>=0.11
  - openpyxl>=3.1
  - psutil>=5.9
  - pyarrow>=17
  - pytest>=8.4
  - pytest-xdist>=3.8
  - ruff>=0.16
  # what conda-forge lacks, or has only in older versions
  - pip:
      - asammdf>=8.1
      - EMD-signal>=1.6.2
      - npTDMS>=1.10
      - onnx>=1.17
      - onnxruntime>=1.20
      - onnxscript>=0.5
      - playwright>=1.50
      - python-calamine>=0.12
      - reservoirpy>=0.4
      - typer>=0.32
      - vmdpy>=0.2
      - --editable .
