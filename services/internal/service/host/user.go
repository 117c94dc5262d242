package host

import (
	"os"
	"os/user"
	"strconv"

	"github.com/weftrm/weft/shared/ids"
)

// CurrentUser returns the user who runs this process. One that has no name, as in some containers, goes by its number.
func CurrentUser() ids.User {
	if current, err := user.Current(); err == nil {
		return ids.User(current.Username)
	}
	return ids.User("uid" + strconv.Itoa(os.Getuid()))
}
