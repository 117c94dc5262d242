#!/usr/bin/env bash
# Puts the programs that tests/lab runs in a folder, from conda-forge: openmpi, mpich, and python with PyTorch and Jupyter.
# With `all` it adds, from PyPI, the clients of Slurm, whose tests take minutes.
# What is there already stays. They cannot be moved afterwards.
set -euo pipefail
folder=${1:?usage: install.sh FOLDER [all]}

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

if [[ ${2:-} == all ]]; then
	install slurm-clients python=3.11 pip
	"$folder/slurm-clients/bin/python" -m pip install --quiet snakemake==9.27.2 snakemake-executor-plugin-slurm==2.8.0 \
		snakemake-executor-plugin-slurm-jobstep==0.6.1 submitit==1.5.4 dask-jobqueue==0.9.0 dask==2026.11.0 distributed==2026.11.0
fi
