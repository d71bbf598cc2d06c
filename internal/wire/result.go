package wire

import "time"

// Outcome is how an attempt ended. The numbers are stored.
type Outcome uint8

// The outcomes of an attempt.
const (
	Succeeded   Outcome = 1
	Failed      Outcome = 2 // by its exit status or a signal
	NotStarted  Outcome = 3 // its command, directory or inputs were not to be had
	TimedOut    Outcome = 4
	OutputLimit Outcome = 5
	Killed      Outcome = 6 // on the server's order
	Evicted     Outcome = 7 // its worker stopped it in order to leave or to yield
	Lost        Outcome = 8 // its worker fell silent or crashed
	Returned    Outcome = 9 // it was given back before it started
	// WorkerError means that the worker could not run the task or keep its
	// output, for example on a full disk.
	WorkerError Outcome = 10
	OutOfMemory Outcome = 11

	lastOutcome = OutOfMemory
)

// Result is what became of an attempt.
type Result struct {
	Attempt AttemptID `cbor:"1,keyasint"`
	Outcome Outcome   `cbor:"2,keyasint"`
	// ExitCode is 128 plus the signal's number if a signal ended the process. Signal is then its name, such as "SIGKILL".
	ExitCode int    `cbor:"3,keyasint,omitempty"`
	Signal   string `cbor:"14,keyasint,omitempty"`
	// Error says why the attempt failed, where the exit code does not.
	Error string `cbor:"4,keyasint,omitempty"`
	// Duration and Age, the time since the attempt ended, come from the
	// worker's monotonic clock, so its wall clock may be wrong.
	Duration   time.Duration `cbor:"5,keyasint,omitempty"`
	Age        time.Duration `cbor:"6,keyasint,omitempty"`
	CPU        time.Duration `cbor:"7,keyasint,omitempty"`
	PeakMemory int64         `cbor:"8,keyasint,omitempty"`
	Stdout     Log           `cbor:"9,keyasint,omitzero"`
	Stderr     Log           `cbor:"10,keyasint,omitzero"`
	// Outputs is a tar archive of the files that a success delivers.
	Outputs Log `cbor:"11,keyasint,omitzero"`
	// Inputs is nil if none had to be fetched. Its wait is no part of Duration.
	Inputs *Transfer `cbor:"12,keyasint,omitempty"`
	// Parts, if set, divides the success of a batch among its tasks.
	Parts []Part `cbor:"13,keyasint,omitempty"`
}

// Part is what came of one task of a batch: the next so many bytes of the outputs, which are its
// own archive or the value of its call.
type Part struct {
	Size int64  `cbor:"1,keyasint,omitempty"`
	Sum  uint32 `cbor:"2,keyasint,omitempty"`
	// Error, if set, is why it has failed although the batch did not.
	Error string `cbor:"3,keyasint,omitempty"`
}

// Part is the stretch of a log that one task has, from an offset on.
func (l Log) Part(offset int64, p Part) Log {
	switch {
	case p.Size == 0:
		return Log{}
	case l.Blob == "":
		return Log{Data: l.Data[offset : offset+p.Size]}
	}
	return Log{Blob: l.Blob, Offset: l.Offset + offset, Size: p.Size, Sum: p.Sum}
}

// MaxInline is the size up to which a log travels inside its result.
const MaxInline = 32 << 10

// Log is one stream of an attempt's output: the bytes themselves, or a part of
// a blob.
type Log struct {
	Data   []byte `cbor:"1,keyasint,omitempty"`
	Blob   string `cbor:"2,keyasint,omitempty"`
	Offset int64  `cbor:"3,keyasint,omitempty"`
	Size   int64  `cbor:"4,keyasint,omitempty"`
	// Sum is the CRC-32 of the part, which the blob's hash cannot check by itself.
	Sum uint32 `cbor:"5,keyasint,omitempty"`
}

// IsZero reports whether the stream is empty.
func (l Log) IsZero() bool { return l.Len() == 0 }

// Len is the number of bytes in the stream.
func (l Log) Len() int64 { return int64(len(l.Data)) + l.Size }

// Logs returns stdout and stderr, in that order.
func (r *Result) Logs() [2]*Log { return [2]*Log{&r.Stdout, &r.Stderr} }

// Streams returns the logs, and then the outputs.
func (r *Result) Streams() [3]*Log { return [3]*Log{&r.Stdout, &r.Stderr, &r.Outputs} }
