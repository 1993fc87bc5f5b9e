name: interp-render
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.9
  - pytorch3d=0.7.4
  - numpy<2
  - pillow
  - scipy
  - tqdm
  - trimesh>=4
  - pytest
