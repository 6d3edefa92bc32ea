      - uses: actions/setup-node@v5
        with:
          node-version: "22"
          package-manager-cache: false
      - name: Install the agent's and the judge's programs
        run: |
          for name in "${AGENT%%:*}" "${JUDGE%%:*}"; do
            case "$name" in
{% for name, package in packages.items() %}
              [[ name ]]) npm install --global [[ package ]] ;;
{% endfor %}
            esac
          done
