package gridengine

import (
	"testing"

	"sheaf/client"
)

// A call to a resident program has no exit code.
func TestACallThatIsToBeRetriedIsQueued(t *testing.T) {
	if got := State(&client.Task{State: client.Waiting, Attempts: 1, Outcome: client.OutcomeFailed}); got != Queued {
		t.Errorf("its state is %q", got)
	}
}
