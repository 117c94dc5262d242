package cluster

import (
	"encoding/json"

	"github.com/weftrm/weft/shared/client"
)

// SignIn waits for web, and returns where it is, with a token for the user of a client file. Further
// flags are for `weft ui`.
func (c *Cluster) SignIn(config string, flags ...string) client.WebToken {
	c.t.Helper()
	admin := c.Admin()
	defer admin.Close()
	Eventually(c.t, Web, func() bool { return admin.answers("web-token") })
	var token client.WebToken
	c.check(json.Unmarshal([]byte(c.MustRun(append([]string{"--config", config, "ui", "--json"}, flags...)...)), &token))
	return token
}
