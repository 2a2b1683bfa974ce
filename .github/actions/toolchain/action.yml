name: Toolchain
description: Installs what the scripts do not install themselves, which is micromamba and the CUDA Toolkit.

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
    - shell: bash
      run: |
        git config --global --add safe.directory "$PWD"
        curl -fsSL -o /tmp/keyring.deb https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
        dpkg -i /tmp/keyring.deb
        apt-get update
        apt-get install -y --no-install-recommends cuda-minimal-build-13-0 cuda-driver-dev-13-0 cuda-libraries-dev-13-0
        echo /usr/local/cuda/bin >>"$GITHUB_PATH"
