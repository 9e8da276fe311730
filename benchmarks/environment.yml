# Exporters and peer engines. Neither the build nor the tests need them.
name: spindle-peers
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu=2.10
  - torchvision=0.25
  - timm=1.0
  - transformers=5
  - onnxscript
  - scikit-learn
  - scikit-image
  - matplotlib-base
  - pip
