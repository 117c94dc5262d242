package account

import "errors"

// firstRegularID is the least id of a person's account.
const firstRegularID = 501

func (Account) impersonate(func() error) error {
	return errors.New("on macOS a node cannot run tasks as other users; start it as a plain user")
}

func (a Account) borrowThread(f func() error) error { return a.impersonate(f) }
