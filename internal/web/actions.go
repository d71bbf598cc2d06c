package web

import (
	"fmt"
	"net/url"
	"strconv"

	"sheaf/client"
	"sheaf/internal/console"
)

// This file has what changes the grid.

func (v *visit) jobID() (int64, error) {
	id, err := strconv.ParseInt(v.r.PathValue("job"), 10, 64)
	if err != nil {
		return 0, errNoPage
	}
	return id, nil
}

// changeJob acts on one task if the form names it, and goes back to that one's page.
func (v *visit) changeJob() error {
	id, err := v.jobID()
	if err != nil {
		return err
	}
	action, task := v.r.PathValue("action"), v.r.PostFormValue("task")
	var change *client.Change
	switch action {
	case "cancel":
		change, err = v.grid.Cancel(v.ctx, id, task)
	case "hold":
		change, err = v.grid.Hold(v.ctx, id, task)
	case "release":
		change, err = v.grid.Release(v.ctx, id, task)
	case "retry":
		change, err = v.grid.Retry(v.ctx, id, client.RetryOptions{Tasks: task, Cancelled: v.r.PostFormValue("cancelled") != ""})
	default:
		err = errNoPage
	}
	if err != nil {
		return err
	}
	back := fmt.Sprint("jobs/", id)
	if task != "" {
		back += "/tasks/" + url.PathEscape(task)
	}
	v.redirect(fmt.Sprintf("%s?did=%s&n=%d", back, action, change.Changed))
	return nil
}

func (v *visit) changeWorker() (err error) {
	name, action := v.r.PathValue("worker"), v.r.PathValue("action")
	switch action {
	case "drain":
		_, err = v.grid.DrainWorker(v.ctx, name, client.DrainOptions{})
	case "resume":
		_, err = v.grid.ResumeWorker(v.ctx, name)
	case "approve":
		_, err = v.grid.ApproveWorker(v.ctx, name)
	default:
		err = errNoPage
	}
	if err != nil {
		return err
	}
	back := "workers"
	if v.r.PostFormValue("stay") != "" {
		back += "/" + url.PathEscape(name)
	}
	query := url.Values{"did": {action}}
	for _, kept := range []string{"state", "from"} {
		if value := v.r.PostFormValue(kept); value != "" {
			query.Set(kept, value)
		}
	}
	v.redirect(back + "?" + query.Encode() + "#worker-" + url.PathEscape(name))
	return nil
}

// noticeOf has only fixed sentences, so that no link can put words into a page.
func noticeOf(query url.Values) string {
	n, _ := strconv.ParseInt(query.Get("n"), 10, 64)
	tasks := console.Count(n, "task")
	return map[string]string{
		"cancel": "Cancelled " + tasks + ".", "hold": "Held " + tasks + ". Those that are running go on.",
		"release": "Released " + tasks + ".", "retry": "Running " + tasks + " again.",
		"drain": "The worker takes no more tasks.", "resume": "The worker takes tasks again.", "approve": "The worker is approved.",
	}[query.Get("did")]
}
