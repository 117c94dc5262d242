//go:build docker

package docker

import (
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/tests/internal/cluster"
	"github.com/weftrm/weft/tests/internal/hadoop"
)

// addJava gives the base image this machine's bash and Java, with the libraries that they load.
const addJava = `java=$(dirname "$(dirname "$(readlink -f "$(command -v java)")")")
	mkdir -p base/opt/java base/etc
	cp -rL "$java"/{bin,conf} base/opt/java/
	tar -chC "$java" --ignore-failed-read --exclude src.zip --exclude ct.sym lib | tar -xC base/opt/java
	cp --remove-destination "$(command -v bash)" base/bin/bash
	ldd base/bin/bash "$java"/bin/java "$java"/lib/{server/libjvm,libzip,libnet}.so | grep -o '\s/\S*' | grep -v "$java" | sort -u | xargs cp -L --parents -t base
	echo root:x:0:0::/:/bin/sh >base/etc/passwd
	docker rmi base:$IMAGE_TAG
	tar -C base -c . | docker import --change 'ENV PATH=/opt/java/bin:/usr/local/bin:/bin LD_LIBRARY_PATH=/opt/java/lib' - base:$IMAGE_TAG`

func TestComposeWithTheHadoopGateway(t *testing.T) {
	t.Parallel()
	s := newStack(t, false)
	home := t.TempDir()
	if !testing.Short() {
		home = hadoop.V3(t).Home
		s.sh(addJava)
		s.sh(`make up && make down`) // so that the gateway is added to a cluster that exists
	}
	s.env = append(s.env, "YARN=1", "COMPOSE_FILE=deploy/compose.yaml:deploy/compose.yarn.yaml", "HADOOP_HOME="+home)
	s.sh(`make up`)
	s.expect(`docker compose -f deploy/compose.ha.yaml -f deploy/compose.yarn.yaml config --services | grep -cE '^(yarn|nats2)$'`, "2")
	s.checkGatewayIsConfined()
	s.expect(`docker compose run --rm -T hadoop sh -c 'id -un; touch mine; grep -c ">yarn:8032<" $HADOOP_CONF_DIR/yarn-site.xml' | xargs`, "etl 1")
	s.expect(`docker compose exec -T node1 stat -c %U /home/etl/mine`, "etl")
	// Each answers, in its own way, a request that it does not serve.
	for address, answer := range map[string]string{"yarn:8089/proxy/none": "HTTP/1.1 4", "node0:8041/mapOutput": "HTTP/1.1 400", "node1:8041/mapOutput": "HTTP/1.1 400"} {
		if said := s.try(`docker compose run --rm -T hadoop wget -O- http://` + address).Stderr; !strings.Contains(said, answer) {
			t.Errorf("%s gave %q", address, said)
		}
	}
	if !testing.Short() {
		s.sh(`rotate() { docker compose run --rm admin weft creds rotate "$@" --dir .; }
			rotate services; docker compose run --rm init; rotate services --finish`)
		s.checkWordCount()
	}
}

func (s *stack) checkGatewayIsConfined() {
	gateway := s.sh(`docker compose ps -q yarn`)
	s.expect(`docker compose ps -q yarn node0 node1 | xargs -n1 docker port`, "")
	keys := s.keysIn(gateway + ":/credentials")
	slices.Sort(keys)
	if want := []string{"credentials/services/yarn/edge.creds", "credentials/users/etl.creds"}; !slices.Equal(keys, want) {
		s.t.Errorf("the gateway can read the keys %q, and needs %q", keys, want)
	}
	address := s.sh(`docker inspect --format '{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}' ` + gateway)
	conn, err := net.DialTimeout("tcp", net.JoinHostPort(address, "8089"), cluster.Patience)
	if err != nil {
		s.t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(cluster.Patience))
	_, _ = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n") // it may be closed already
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		s.t.Errorf("the gateway answered the host with %q", answer)
	}
}

// checkWordCount runs Java itself, since Hadoop from Maven has no scripts.
func (s *stack) checkWordCount() {
	s.expect(`docker compose run --rm -T -e JAVA_TOOL_OPTIONS="`+hadoop.QuickStart+`" hadoop sh -ec '
		mkdir in; echo warp weft >in/0; echo warp >in/1
		lib=$HADOOP_HOME/share/hadoop/common/lib
		java --add-opens=java.base/java.lang=ALL-UNNAMED -cp "$HADOOP_CONF_DIR:$lib/*" org.apache.hadoop.util.RunJar $lib/hadoop-mapreduce-examples-*.jar wordcount in out >&2
		cat out/part-*' || { weft logs 1 | tail -60 >&2; false; }`, "warp\t2\nweft\t1")
	s.expect(`weft app show 1 --json | grep -o '"user": *"[a-z]*"' | cut -d'"' -f4`, "etl")
}
