# Source this in bash. It sets up a virtual environment and a Java inside the checkout where they
# are needed, and activates them. VENV, PACKAGES and JAVA_VERSIONS choose another set-up.

clusterspark_env() {
  local root venv packages python wanted java_home
  root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
  venv=$root/${VENV:-.venv}
  read -ra packages <<<"${PACKAGES:-pyspark[connect]>=4.1,<5}"

  if [ ! -x "$venv/bin/pip" ]; then
    for python in python3 python3.13 python3.12 python3.11 ""; do
      "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    if [ -z "$python" ] || ! "$python" -m venv "$venv" >/dev/null; then
      echo "Install Python 3.11 or later, with its venv module, and run this again." >&2
      return 1
    fi
  fi

  wanted="${packages[*]} $(cksum <"$root/pyproject.toml")"
  if [ "$(cat "$venv/.installed" 2>/dev/null)" != "$wanted" ]; then
    echo "Installing PySpark and clusterspark into ${venv#"$root"/} ..." >&2
    "$venv/bin/pip" install --quiet --editable "${root}[dev]" "${packages[@]}" || return 1
    echo "$wanted" >"$venv/.installed"
  fi

  java_home=$("$venv/bin/python" "$root/scripts/java.py" "$root/.jdk" ${JAVA_VERSIONS:-17 21}) ||
    return 1
  source "$venv/bin/activate"
  export JAVA_HOME=$java_home PYSPARK_PYTHON=$venv/bin/python
  export SPARK_LOCAL_IP=${SPARK_LOCAL_IP:-127.0.0.1}
  unset SPARK_HOME # it would put another Spark's jars under this PySpark
}

clusterspark_env
