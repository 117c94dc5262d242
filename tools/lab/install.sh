#!/usr/bin/env bash
# Puts the programs that tests/lab runs in a folder, from conda-forge: openmpi, mpich, and python with PyTorch and Jupyter.
# What is there already stays. They cannot be moved afterwards.
set -euo pipefail
folder=${1:?usage: install.sh FOLDER}

# install NAME PACKAGE...
install() {
	local prefix=$folder/$1
	shift
	[[ -f $prefix/.installed && $(<"$prefix/.installed") == "$*" ]] && return
	rm -rf "$prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$@"
	echo "$*" >"$prefix/.installed"
}

install openmpi openmpi=5.0.11
install mpich mpich=5.0.2
install python python=3.12 'pytorch=2.13.0=cpu_generic*' jupyter_server=2.21.1 ipykernel=7.4.0
