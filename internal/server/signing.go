package server

import (
	"errors"

	"sheaf/client"
	"sheaf/internal/refusal"
	"sheaf/internal/spec"
	"sheaf/internal/trust"
)

// sign gives a job that is otherwise complete its signature: the one that the request has, or
// else the server's on the caller's behalf.
func (c *call) sign(job *spec.Job, signature []byte) (err error) {
	job.Run.Signature, err = c.server.authority.Countersign(job, c.grant, signature)
	if errors.Is(err, trust.ErrNotAsSigned) {
		return refusal.New(client.CodeInvalid, "the job's signature is not this login's for this job: use the same version of sheaf as the server, "+
			"or log in again")
	}
	return err
}
