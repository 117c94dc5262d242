// Package auth owns a cluster's keys: its NATS accounts, what each caller may publish and subscribe
// to, and the files that hold credentials. It opens no connection.
package auth

import (
	"path/filepath"
	"strings"

	"github.com/weftrm/weft/shared/ids"
)

// Account is a space of subjects that NATS keeps apart from the others.
type Account string

// The accounts.
const (
	System Account = "SYS"   // the server's own; no file holds credentials for it
	Core   Account = "CORE"  // all that is stored; for services only
	Edge   Account = "EDGE"  // requests from users, masters and nodes; no JetStream
	Audit  Account = "AUDIT" // a mirror of the history, for auditors
)

// Service is the name of a service.
type Service string

// The services.
const (
	Scheduler       Service = "scheduler"
	ResourceTracker Service = "resourcetracker"
	AppMaster       Service = "appmaster"
	HistoryWriter   Service = "historywriter"
	ClientAPI       Service = "clientapi"
	Web             Service = "web"         // it has none for CORE
	Yarn            Service = "yarn"        // nor has it
	NodeManager     Service = "nodemanager" // it has only its node's credentials
)

// Folder is the path of a cluster's credentials. A machine needs only the files of what runs on it.
type Folder string

// Services returns the folder that has one for each service.
func (f Folder) Services() string { return filepath.Join(string(f), "services") }

// ServiceDir returns the folder that holds all of a service's keys, and nobody else's.
func (f Folder) ServiceDir(service Service) string {
	return filepath.Join(f.Services(), string(service))
}

// Service returns the file with which a service connects to an account.
func (f Folder) Service(service Service, account Account) string {
	return filepath.Join(f.ServiceDir(service), strings.ToLower(string(account))+".creds")
}

// Node returns a node's file.
func (f Folder) Node(node ids.Node) string {
	return filepath.Join(string(f), "nodes", ids.Token(node)+".creds")
}

// User returns a user's file.
func (f Folder) User(user ids.User) string {
	return filepath.Join(string(f), "users", ids.Token(user)+".creds")
}

// Auditor returns an auditor's file.
func (f Folder) Auditor(name string) string {
	return filepath.Join(string(f), "auditors", ids.Token(name)+".creds")
}

// Roles returns clientapi's copy of who is an admin, and who is in which group.
func (f Folder) Roles() string { return filepath.Join(f.ServiceDir(ClientAPI), "roles.json") }

func (f Folder) tokenKey() string { return filepath.Join(f.ServiceDir(Web), "token-key.json") }

func (f Folder) masterKey() string {
	return filepath.Join(f.ServiceDir(AppMaster), "master-key.json")
}

func (f Folder) yarnSecret() string { return filepath.Join(f.ServiceDir(Yarn), "token-secret.json") }

func (f Folder) oldYarnSecret() string {
	return filepath.Join(f.ServiceDir(Yarn), "old-token-secret.json")
}
