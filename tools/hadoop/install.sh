#!/usr/bin/env bash
# Installs the two Hadoops of the tests, and Flink, in a folder, which is then their WEFT_HADOOPS. Needs Maven, micromamba and pip.
# Each is laid out as a distribution is, as far as Hadoop's default class paths go.
set -euo pipefail
to=${1:?usage: install.sh FOLDER}
mkdir -p "$to"
to=$(cd "$to" && pwd)
cd "$(dirname "$0")"

jars=share/hadoop/common/lib
mvn --batch-mode --quiet dependency:copy-dependencies "-DoutputDirectory=$to/3/$jars"

# PySpark 2.4 has Hadoop 2.7.3, which needs Java 8. It lacks the examples, streaming, the log settings of
# containers (which are in the NodeManager's jar), and the Jersey of a master's pages.
micromamba create --yes --quiet --prefix "$to/conda" --channel conda-forge --no-deps pyspark=2.4.6 openjdk=8
mkdir -p "$to/2/$jars"
find "$to/conda" -path '*/pyspark/jars/*.jar' -regextype egrep ! -regex '.*/(spark|scala|hive|jersey|javax.ws.rs)[^/]*' -exec cp -t "$to/2/$jars" {} +
for artifact in org.apache.hadoop:hadoop-{mapreduce-examples,streaming,yarn-server-nodemanager}:2.7.3 com.sun.jersey:jersey-{core,server,json,client}:1.9 \
	com.sun.jersey.contribs:jersey-guice:1.9 com.sun.xml.bind:jaxb-impl:2.2.3-1 asm:asm:3.1; do
	mvn --batch-mode --quiet dependency:copy "-Dartifact=$artifact" "-DoutputDirectory=$to/2/$jars"
done
ln -sfn ../conda "$to/2/java"

# Maven has no distribution of Flink, but its two packages for Python are one together. None of their Python is run.
python3 -m pip install --quiet --no-deps --no-compile --only-binary :all: --python-version 3.11 --target "$to/python" apache-flink{,-libraries}==2.3.0
ln -sfn python/pyflink "$to/flink"
