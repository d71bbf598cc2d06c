package owner

import (
	"context"
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var lastInput = windows.NewLazySystemDLL("user32.dll").NewProc("GetLastInputInfo")

// inputSensors sees only the input of the session that the worker runs in.
func inputSensors(idle time.Duration) []Sensor {
	return []Sensor{{"the input sensor", func(context.Context) (string, error) {
		var session uint32
		if err := windows.ProcessIdToSessionId(windows.GetCurrentProcessId(), &session); err != nil || session == 0 {
			return "", errors.New("a service cannot see the owner's input; use --owner-check")
		}
		info := struct{ size, tick uint32 }{size: 8}
		if ok, _, err := lastInput.Call(uintptr(unsafe.Pointer(&info))); ok == 0 {
			return "", err
		}
		if time.Duration(uint32(windows.DurationSinceBoot().Milliseconds())-info.tick)*time.Millisecond < idle {
			return "somebody is at the desktop", nil
		}
		return "", nil
	}}}
}
