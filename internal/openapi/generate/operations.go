package main

import (
	"slices"

	"sheaf/client"
	"sheaf/internal/clientx"
	"sheaf/internal/relay"
	"sheaf/internal/squeeze"
)

var groups = []group{
	{"jobs", "Submitting and changing jobs.", changingJobs},
	{"status", "The state of jobs, and what their tasks wrote.", readingJobs},
	{"files", "Inputs, bundles and lists of items.", files},
	{"workers", "Workers, and pilots that start on demand.", workers},
	{"grid", "How the grid is divided and used.", grid},
	{"users", "Users, their tokens and the audit log.", users},
	{"servers", "The servers themselves.", servers},
}

// The parameters that several operations share.
var (
	tasks  = query("tasks", text, "Only the tasks with these indices, as in `4,7-9`.")
	cursor = query("cursor", integer, "The last `cursor` that was received, to take up after it.")
	zone   = query("zone", text, "A time zone, as `Europe/Helsinki` or as seconds east of UTC. The default is UTC.")
	key    = parameter{name: "Idempotency-Key", in: "header", schema: object{"type": "string", "maxLength": 128},
		about: "Makes the request safe to repeat: the same key gives the same jobs."}
	compressed = parameter{name: "Content-Encoding", in: "header", schema: oneOf(squeeze.Encoding),
		about: "Says that the body is compressed, with a window of up to 8 MiB."}
	attempts = []parameter{
		query("since", moment, "Only the time from this moment on."),
		query("until", moment, "Only the time before this moment."),
		query("user", text, "Only this user's. The role `user` sees no other's."),
		query("queue", text, "Only those in this queue."),
		query("worker", text, "Only those on this worker."),
		query("job", integer, "Only those of the job with this id."),
	}
)

var changingJobs = []operation{
	{route: "POST /v1/jobs", id: "submitJob", roles: submitters, summary: "Submit a job",
		about:      "The answer comes once the job is durable. A job needs either a sandbox, or `dir` and `host`.",
		parameters: []parameter{key}, takes: one[client.JobSpec](), gives: one[client.Job]()},
	{route: "POST /v1/workflows", id: "submitWorkflow", roles: submitters, summary: "Submit jobs that wait for each other",
		about:      "All are accepted or none. The answer has them in the same order.",
		parameters: []parameter{key}, takes: one[Workflow](), gives: one[[]client.Job]()},
	{route: "POST /v1/jobs/{job}/cancel", id: "cancelJob", roles: submitters, summary: "Cancel tasks",
		about: "Running ones count as running until their processes are gone.", takes: maybe[Selection](), gives: one[client.Change]()},
	{route: "POST /v1/jobs/{job}/hold", id: "holdJob", roles: submitters, summary: "Keep tasks from starting",
		about: "Running ones go on.", takes: maybe[Selection](), gives: one[client.Change]()},
	{route: "POST /v1/jobs/{job}/suspend", id: "suspendJob", roles: submitters, summary: "Hold tasks, and freeze those that run",
		about: "They keep their slots, and their time limits stand still.", takes: maybe[Selection](), gives: one[client.Change]()},
	{route: "POST /v1/jobs/{job}/release", id: "releaseJob", roles: submitters, summary: "Undo a hold or a suspension",
		takes: maybe[Selection](), gives: one[client.Change]()},
	{route: "POST /v1/jobs/{job}/retry", id: "retryJob", roles: submitters, summary: "Run failed tasks again",
		about: "That includes those that were skipped because `max_failures` was reached.", takes: maybe[Retry](), gives: one[client.Change]()},
	{route: "POST /v1/jobs/{job}/alter", id: "alterJob", roles: submitters, summary: "Change a job",
		about: "It changes wholly or not at all. Attempts that have started go on as they began.", takes: one[client.Alteration](), gives: one[client.Job]()},
	{route: "POST /v1/jobs/{job}/proof", id: "proveDirectory", roles: submitters, summary: "Find the workers that share a job's directory",
		about: "The job's `unshared` workers look for a file, and those that see it may run the job.", takes: one[Proof](), gives: one[client.Job]()},
	{route: "POST /v1/jobs/{job}/calls", id: "addCalls", roles: submitters, summary: "Give a resident job more tasks",
		about: "The refusal `busy` means that too many bytes of calls are unfinished for now.", takes: one[Calls](), gives: nothing},
	{route: "POST /v1/jobs/{job}/attach", id: "attachJob", roles: submitters, summary: "Attach to an interactive job",
		about:      "Only the job's own user may. It is refused as `busy` until the job runs.",
		parameters: []parameter{{name: "Upgrade", in: "header", schema: oneOf(relay.Protocol), required: true, about: "The protocol, which may change."}},
		others:     map[int]answer{101: {about: "The connection now carries the job's streams, for the Go client's `Shell`."}}},
	{route: "DELETE /v1/jobs/{job}", id: "forgetJob", roles: submitters, summary: "Remove a job that has ended",
		about: "Its logs, outputs and inputs go with it. Its usage stays.", gives: one[client.Forgotten]()},
}

var readingJobs = []operation{
	{route: "GET /v1/jobs", id: "listJobs", roles: everyRole, summary: "List jobs, oldest first", gives: lines[client.Job](),
		parameters: []parameter{
			query("ended", integerOr(20), "How many of the newest ended jobs to include. If it is negative, all are."),
			query("max_unfinished", integerOr(0), "Unless it is 0, the most of the other jobs to include: first those that run, and then the oldest."),
		}},
	{route: "GET /v1/jobs/{job}", id: "getJob", roles: everyRole, summary: "Show a job's status", gives: one[client.Job]()},
	{route: "GET /v1/jobs/{job}/tasks", id: "listTasks", roles: everyRole, summary: "List a job's tasks in order",
		about: "Tasks that have had no attempt come as runs, with `count` and `step`.", gives: lines[client.Task](),
		parameters: []parameter{
			tasks,
			query("state", reference("State"), "Only the tasks in this state."),
			query("unfinished", flag, "Only the tasks that have not ended."),
			query("singly", flag, "Lists each task by itself, with its item, in place of runs."),
			query("from", integer, "Leaves out the tasks with a lower index."),
			query("limit", integerOr(0), "Unless it is 0, ends the list after so many entries."),
		}},
	{route: "GET /v1/jobs/{job}/why", id: "explainJob", roles: everyRole, summary: "Explain why a job waits, or runs where it does",
		parameters: []parameter{query("task", integer, "The index of a task to explain instead.")}, gives: one[client.Explanation]()},
	{route: "GET /v1/jobs/{job}/timeline", id: "getTimeline", roles: everyRole, summary: "Show when and where a job's latest attempts ran",
		parameters: []parameter{query("limit", integerOr(1000), "The most spans to include, up to 10,000.")}, gives: one[clientx.Timeline]()},
	{route: "GET /v1/jobs/{job}/failures", id: "listFailures", roles: submitters, summary: "Group a job's failed tasks",
		about: "They are grouped by their error and the last line of their stderr, the largest group first. Only the first 100,000 are looked at.",
		gives: lines[client.Failure](),
		parameters: []parameter{
			tasks,
			query("quick", flag, "For a caller that asks again and again. Each request looks at up to 5,000 tasks that none before it has, so the groups may have fewer than have failed."),
		}},
	{route: "GET /v1/jobs/{job}/logs", id: "getLogs", roles: submitters, summary: "Read what tasks wrote, in task order",
		about: "That is the accepted output of tasks that have ended, the last of those that `hold_on` has held, and what running ones have written so far.", gives: octets,
		parameters: []parameter{
			tasks,
			query("stream", reference("Stream"), "The default is `stdout`."),
			query("tail", integerOr(0), "Unless it is 0, keeps only so many bytes from the end of each task's output."),
		}},
	{route: "GET /v1/jobs/{job}/events", id: "watchJob", roles: submitters, summary: "Follow a job",
		about: "The answer goes on until the chosen tasks have ended, and its last event is `done`.", gives: lines[client.Event](),
		parameters: []parameter{
			tasks,
			query("output", oneOf(client.NoOutput, client.WholeOutput, client.LiveOutput), "Without it, only the job's status comes. `none` adds each task as it "+
				"ends, `whole` also its accepted output, and `live` output as it is written, also by attempts that then fail."),
			query("ordered", flag, "Gives tasks and their output in task order, and not as they end."),
			cursor,
		}},
	{route: "GET /v1/jobs/{job}/outputs", id: "getOutputs", roles: submitters, summary: "Download the output files of the tasks that succeeded",
		parameters: []parameter{tasks}, gives: archive},
	{route: "GET /v1/jobs/{job}/returns", id: "watchReturns", roles: submitters, summary: "Follow the calls of a resident job",
		about:      "The answer has no end. A call may come more than once if it was cancelled or retried.",
		parameters: []parameter{cursor}, gives: lines[clientx.Return]()},
}

var files = []operation{
	{route: "POST /v1/blobs/missing", id: "findMissingBlobs", roles: submitters, summary: "Find which blobs need uploading",
		about: "Of some SHA-256 hashes, the answer has those that the server lacks, or has only from other users.", takes: one[[]string](), gives: one[[]string]()},
	{route: "PUT /v1/blobs/{blob}", id: "putBlob", roles: submitters, summary: "Upload a blob of any size", takes: octets, gives: nothing,
		parameters: []parameter{query("size", integer, "Its size before any compression, unless `Content-Length` gives that."), compressed}},
	{route: "POST /v1/segments", id: "createSegmentList", roles: submitters, summary: "List the parts of one large file",
		parameters: []parameter{compressed}, takes: lines[Segment](), gives: one[List]()},
	{route: "POST /v1/inputs", id: "createInputList", roles: submitters, summary: "List input files",
		about:      "Send one line for a job's `input_list` or a bundle, and a line for each task for its `task_input_list`.",
		parameters: []parameter{compressed}, takes: lines[[]clientx.File](), gives: one[List]()},
	{route: "POST /v1/inputs/expand", id: "expandInputs", roles: submitters, summary: "Fill in the placeholders of inputs",
		about: "The first line has the globs that all tasks share. If any input has a placeholder, a line for each task follows.",
		takes: one[InputPatterns](), gives: lines[[]client.Text]()},
	{route: "POST /v1/lists", id: "createItemList", roles: submitters, summary: "Store rows of values, for a source's list",
		about: "All rows have the same width.", parameters: []parameter{compressed}, takes: lines[[]client.Text](), gives: one[List]()},
	{route: "GET /v1/bundles", id: "listBundles", roles: submitters, summary: "List the caller's bundles", gives: lines[client.Bundle]()},
	{route: "PUT /v1/bundles/{bundle}", id: "putBundle", roles: submitters, summary: "Store or replace a bundle",
		about: "The list is one line of inputs, all under the directory of the bundle's name.", takes: one[List](), gives: one[client.Bundle]()},
	{route: "DELETE /v1/bundles/{bundle}", id: "removeBundle", roles: submitters, summary: "Remove a bundle",
		about: "Jobs that were submitted with it keep its files.", gives: one[client.RemovedBundle]()},
}

var workers = []operation{
	{route: "GET /v1/workers", id: "listWorkers", roles: everyRole, summary: "List the workers, in the order in which they joined", gives: lines[client.Worker]()},
	{route: "GET /v1/availability", id: "getAvailability", roles: everyRole, summary: "Show availability by hour of the week",
		about:      "It covers the last five weeks.",
		parameters: []parameter{query("worker", text, "A worker's name. The default is the mean of all."), zone}, gives: one[clientx.Availability]()},
	{route: "POST /v1/workers/{worker}/drain", id: "drainWorker", roles: admins, summary: "Keep a worker from taking work",
		about: "Its tasks that take snapshots are moved.", takes: maybe[client.DrainOptions](), gives: one[client.Worker]()},
	{route: "POST /v1/workers/{worker}/resume", id: "resumeWorker", roles: admins, summary: "End a worker's drain and its quarantine", gives: one[client.Worker]()},
	{route: "POST /v1/workers/{worker}/approve", id: "approveWorker", roles: admins, summary: "Let a pending or revoked worker take work", gives: one[client.Worker]()},
	{route: "POST /v1/workers/{worker}/revoke", id: "revokeWorker", roles: admins, summary: "Disconnect a worker and bar its key",
		about: "Its tasks run elsewhere, and its name is free for another.", gives: one[client.Worker]()},
	{route: "POST /v1/demand", id: "getDemand", roles: admins, summary: "Find how much waiting work would start on more workers",
		takes: one[clientx.Prospect](), gives: one[clientx.Demand]()},
	{route: "POST /v1/pilots", id: "addPilot", roles: admins, summary: "Make a token that admits one worker, once",
		takes: one[clientx.PilotSpec](), gives: one[client.Token]()},
	{route: "DELETE /v1/pilots/{worker}", id: "removePilot", roles: admins, summary: "Forget a pilot and its token", gives: nothing},
}

var grid = []operation{
	{route: "GET /v1/queues", id: "listQueues", roles: everyRole, summary: "List the queues, by their sequence numbers", gives: lines[client.Queue]()},
	{route: "GET /v1/resources", id: "listResources", roles: everyRole, summary: "List the countable resources", gives: lines[client.Resource]()},
	{route: "GET /v1/shares", id: "getShares", roles: everyRole, summary: "Show who is due how much of the grid", gives: one[client.Shares]()},
	{route: "GET /v1/config", id: "getConfig", roles: admins, summary: "Show the configuration that is in force", gives: one[client.Config]()},
	{route: "GET /v1/forecast", id: "getForecast", roles: everyRole, summary: "Predict the workers of the coming day", gives: one[client.Forecast]()},
	{route: "GET /v1/activity", id: "getActivity", roles: everyRole, summary: "Show how busy the grid has been",
		parameters: []parameter{query("seconds", integerOr(600), "How many seconds to cover, up to a day. The answer has up to 240 points.")}, gives: one[clientx.Activity]()},
	{route: "GET /v1/usage", id: "getUsage", roles: everyRole, summary: "Add up what attempts have taken",
		about: "A group without any is left out.", gives: lines[client.Usage](),
		parameters: slices.Concat(attempts, []parameter{zone, query("by",
			object{"type": "array", "items": oneOf(client.ByUser, client.ByQueue, client.ByWorker, client.ByJob, client.ByDay, client.ByWeek, client.ByMonth)},
			"What to group and order by, with at most one kind of period. Without it there is one total.")})},
	{route: "GET /v1/usage/attempts", id: "listAttempts", roles: everyRole, summary: "List attempts, also those of forgotten jobs",
		about:      "Each that ran within the time comes whole, in about the order in which they ended. The running ones are last.",
		parameters: attempts, gives: lines[client.Attempt]()},
}

var users = []operation{
	{route: "GET /v1/whoami", id: "getIdentity", roles: everyRole, summary: "Show who the caller is", gives: one[Identity]()},
	{route: "POST /v1/login", id: "logIn", roles: everyRole, summary: "Exchange the caller's token for a login",
		about: "A login cannot be exchanged for another.", takes: maybe[Login](), gives: one[client.Token]()},
	{route: "POST /v1/logout", id: "logOut", roles: everyRole, summary: "Revoke the caller's token", gives: one[client.Token]()},
	{route: "POST /v1/tokens", id: "createToken", roles: admins, summary: "Make a token",
		about: "Only the owner may make one for a server, an administrator or the owner.", takes: one[client.TokenSpec](), gives: one[client.Token]()},
	{route: "GET /v1/tokens", id: "listTokens", roles: everyRole, summary: "List tokens and logins, without their secrets",
		about: "They are the caller's own, or for an administrator everybody's.", gives: lines[client.Token]()},
	{route: "DELETE /v1/tokens/{token}", id: "revokeToken", roles: everyRole, summary: "End a login, or a token with its logins",
		about: "Their requests end, and their jobs go on.", gives: one[client.Token]()},
	{route: "GET /v1/users", id: "listUsers", roles: admins, summary: "List the users", gives: lines[client.User]()},
	{route: "PATCH /v1/users/{user}", id: "changeUser", roles: admins, summary: "Change a user's role or account",
		takes: one[client.UserChange](), gives: one[client.User]()},
	{route: "DELETE /v1/users/{user}", id: "removeUser", roles: admins, summary: "Remove a user",
		about: "Their tokens are revoked, their jobs cancelled and their bundles removed.", gives: one[client.User]()},
	{route: "GET /v1/audit", id: "listAuditEntries", roles: admins, summary: "Read the audit log, oldest first",
		parameters: []parameter{query("last", integerOr(0), "Unless it is 0, only the last so many entries.")}, gives: lines[client.AuditEntry]()},
}

var servers = []operation{
	{route: "GET /v1/servers", id: "listServers", roles: admins, summary: "List the grid's servers", gives: lines[client.Server]()},
	{route: "DELETE /v1/servers/{server}", id: "removeServer", roles: owner, summary: "Take a server out of its cluster for good", gives: one[client.Server]()},
	{route: "GET /v1/backup", id: "getBackup", roles: owner, summary: "Download all that the grid holds",
		about: "The archive is for `sheaf server restore`, and has the grid's keys.", gives: archive},
	{route: "GET /v1/openapi.json", id: "getOpenAPI", roles: everyRole, summary: "Download this description", gives: one[map[string]any]()},
	{route: "GET /metrics", id: "getMetrics", roles: overseers, summary: "Scrape metrics, in Prometheus's format",
		about: "A server that stands by refuses this as `unavailable`.", gives: plain},
	{route: "GET /healthz", id: "getHealth", summary: "Find whether this server serves",
		about: "It needs no token. The answer is one word on a line: `ok` from a server that serves.", gives: plain,
		others: map[int]answer{503: {"It does not. The word is `standby`, `disk_full` or `unavailable`.", plain}}},
}
