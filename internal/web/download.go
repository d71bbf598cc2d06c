package web

import (
	"fmt"
	"io"
	"net/http"
	"strconv"

	"sheaf/client"
	"sheaf/internal/refusal"
)

// downloadable is the job of a download, which only these pages or the user may ask for.
func (v *visit) downloadable() (int64, error) {
	if v.sent() {
		return 0, refusal.New(client.CodeForbidden, "another site has asked for this download: use the link on the job's page")
	}
	return v.jobID()
}

func (v *visit) downloadLog() error {
	id, err := v.downloadable()
	if err != nil {
		return err
	}
	stream, _ := v.choose("stream", string(client.Stdout), string(client.Stderr))
	body, err := v.grid.Logs(v.r.Context(), id, client.LogsOptions{Tasks: v.r.FormValue("task"), Stream: client.Stream(stream)})
	return v.download(id, stream+".log", body, err)
}

func (v *visit) downloadOutputs() error {
	id, err := v.downloadable()
	if err != nil {
		return err
	}
	body, err := v.grid.Outputs(v.r.Context(), id, v.r.FormValue("task"))
	return v.download(id, "outputs.tar", body, err)
}

// download has the browser save users' bytes, and never show them.
func (v *visit) download(job int64, kind string, body io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer body.Close()
	name := fmt.Sprint("job-", job)
	if task, err := strconv.ParseInt(v.r.FormValue("task"), 10, 64); err == nil {
		name += fmt.Sprint(".", task)
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%s"`, name, kind))
	if _, err := io.Copy(v.w, body); err != nil {
		panic(http.ErrAbortHandler) // so that the browser does not take a part for the whole
	}
	return nil
}
