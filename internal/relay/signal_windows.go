package relay

import "os"

// Passed are the signals that a caller passes on to its command.
var Passed = []os.Signal{os.Interrupt}

// SignalName names a signal for a [Control]. Windows has only the one.
func SignalName(os.Signal) string { return "SIGINT" }
