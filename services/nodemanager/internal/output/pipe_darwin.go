package output

import "syscall"

func rawPipe(fds []int) error {
	syscall.ForkLock.RLock() // macOS cannot make them close-on-exec in one step
	defer syscall.ForkLock.RUnlock()
	if err := syscall.Pipe(fds); err != nil {
		return err
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return nil
}
