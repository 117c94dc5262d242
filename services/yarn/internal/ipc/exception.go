package ipc

import (
	"errors"
	"fmt"
)

// Class is the name of a Java exception, which the client builds and throws.
type Class string

const (
	hadoop = "org.apache.hadoop."
	yarn   = hadoop + "yarn.exceptions."
)

// The classes that clients tell apart.
const (
	Failed            Class = yarn + "YarnException"
	Retriable         Class = hadoop + "ipc.RetriableException" // the client sends the call again
	AccessDenied      Class = hadoop + "security.AccessControlException"
	InvalidToken      Class = hadoop + "security.token.SecretManager$InvalidToken"
	AppNotFound       Class = yarn + "ApplicationNotFoundException"        // Spark gives the job up, so never for a passing fault
	AttemptNotFound   Class = yarn + "ApplicationAttemptNotFoundException" // a master shuts down
	ContainerNotFound Class = yarn + "ContainerNotFoundException"
	NotRegistered     Class = yarn + "ApplicationMasterNotRegisteredException" // a master registers, and sends all its counts again
	BadMasterRequest  Class = yarn + "InvalidApplicationMasterRequestException"
	BadResources      Class = yarn + "InvalidResourceRequestException"
	BadBlacklist      Class = yarn + "InvalidResourceBlacklistRequestException"
	BadRelease        Class = yarn + "InvalidContainerReleaseException"
	BadAuxService     Class = yarn + "InvalidAuxServiceException"
	BadFileSystem     Class = hadoop + "fs.UnsupportedFileSystemException"

	noSuchMethod Class = hadoop + "ipc.RpcNoSuchMethodException"
	badFrame     Class = hadoop + "ipc.RpcServerException"
)

// Exception is a failure as a Hadoop client sees it.
type Exception struct {
	Class   Class
	Message string
}

// Throw returns an [*Exception] with a formatted message.
func Throw(class Class, format string, args ...any) error {
	return &Exception{class, fmt.Sprintf(format, args...)}
}

func (e *Exception) Error() string { return e.Message }

// ExceptionOf gives any other error the class [Failed].
func ExceptionOf(err error) *Exception {
	if e, ok := errors.AsType[*Exception](err); ok {
		return e
	}
	return &Exception{Failed, err.Error()}
}

// ErrKerberos answers a client that is set up for Kerberos.
var ErrKerberos = Throw(AccessDenied, "Weft does not support Kerberos or delegation tokens yet; set hadoop.security.authentication to simple")
