      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install skilljudge
        env:
          # SET THIS: the repository variable SKILLJUDGE_SOURCE says where pip gets skilljudge, such as
          # git+https://github.com/OWNER/skilljudge@COMMIT. It is not on PyPI, so never give the bare name.
          SKILLJUDGE_SOURCE: ${{ vars.SKILLJUDGE_SOURCE }}
        run: |
          if [ -z "$SKILLJUDGE_SOURCE" ]; then
            echo "::error::Set the repository variable SKILLJUDGE_SOURCE to a git URL, wheel or folder of skilljudge."
            exit 2
          fi
          python -m pip install -- "$SKILLJUDGE_SOURCE"
      - name: Install the sandbox
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy bubblewrap
          # Ubuntu forbids the user namespaces that bubblewrap needs. This runner is thrown away afterwards.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
