"""Turntable renders of meshes with PyTorch3D. Runs in data_prep/environment.yml, on Python 3.9."""
