"""Takes jobs through their lives with python3-drmaa. It runs on a worker of two slots."""
import os
import pathlib
import time

import drmaa
from drmaa import JobControlAction as Action, JobState as State, errors


def raises(error, function, *args):
    try:
        function(*args)
    except error:
        return
    raise AssertionError(f"{function.__name__}{args} did not raise {error.__name__}")


def template(script, **attributes):
    t = session.createJobTemplate()
    t.remoteCommand, t.args, t.workingDirectory = "/bin/sh", ["-c", script, "sh", "it's {} $HOME"], os.getcwd()
    for name, value in attributes.items():
        setattr(t, name, value)
    return t


def until(job, state):
    while session.jobStatus(job) != state:
        time.sleep(0.05)


session = drmaa.Session()
raises(errors.NoActiveSessionException, session.jobStatus, "1")
session.initialize()
raises(errors.AlreadyActiveSessionException, session.initialize)
assert tuple(session.version) == (1, 0) and "Sheaf" in session.drmsInfo

# Arguments, variables and files. A variable that is set after the library was loaded is passed on too.
os.environ["LATE"] = "late"
pathlib.Path("in").write_text("input\n")
t = template('cat; echo "$1" $A $LATE $JOB_NAME $NSLOTS; echo warned >&2; exit 3', jobName="one", jobEnvironment={"A": "x,y"}, joinFiles=True,
             inputPath=":in", outputPath=":" + drmaa.JobTemplate.WORKING_DIRECTORY + "/out", nativeSpecification="-V -pe smp 2 -q any.q")
assert (t.jobName, t.args[0], t.joinFiles) == ("one", "-c", True)
job = session.runJob(t)
info = session.wait(job, session.TIMEOUT_WAIT_FOREVER)
assert (info.jobId, info.hasExited, info.exitStatus, info.hasSignal, info.wasAborted) == (job, True, 3, False, False), info
assert float(info.resourceUsage["end_time"]) >= float(info.resourceUsage["submission_time"]) > 0, info
assert pathlib.Path("out").read_text() == "input\nit's {} $HOME x,y late one 2\nwarned\n"
assert session.jobStatus(job) == State.FAILED
raises(errors.InvalidJobException, session.wait, job, session.TIMEOUT_NO_WAIT)
raises(errors.InvalidJobException, session.jobStatus, "99999")
raises(errors.InvalidAttributeValueException, setattr, t, "nativeSpecification", "-bogus")
raises(errors.DeniedByDrmException, session.runJob, template("true", nativeSpecification="-l nosuch=1"))
session.deleteJobTemplate(t)

# Each task of an array ends once.
ids = session.runBulkJobs(template("echo $SGE_TASK_ID", outputPath=":part." + drmaa.JobTemplate.PARAMETRIC_INDEX), 1, 9, 4)
assert sorted(session.wait(session.JOB_IDS_SESSION_ANY, 60).jobId for _ in ids) == ids
assert [pathlib.Path(f"part.{i}").read_text() for i in (1, 5, 9)] == ["1\n", "5\n", "9\n"] and session.jobStatus(ids[1]) == State.DONE
raises(errors.InvalidJobException, session.wait, session.JOB_IDS_SESSION_ANY, 60)

# Holding, suspending and ending, also from a session that is opened again.
job, never = (session.runJob(template("touch begun; sleep 600", jobSubmissionState=drmaa.JobSubmissionState.HOLD_STATE)) for _ in range(2))
assert session.jobStatus(job) == State.USER_ON_HOLD
raises(errors.SuspendInconsistentStateException, session.control, job, Action.SUSPEND)
session.control(job, Action.RELEASE)
while not os.path.exists("begun"):
    time.sleep(0.05)
session.control(job, Action.SUSPEND)
assert session.jobStatus(job) == State.USER_SUSPENDED
session.control(job, Action.RESUME)
until(job, State.RUNNING)
raises(errors.ExitTimeoutException, session.wait, job, session.TIMEOUT_NO_WAIT)
raises(errors.ExitTimeoutException, session.synchronize, [session.JOB_IDS_SESSION_ALL], 1)
contact = session.contact
session.exit()
session.initialize(contact)
session.control(session.JOB_IDS_SESSION_ALL, Action.TERMINATE)
session.synchronize([session.JOB_IDS_SESSION_ALL], session.TIMEOUT_WAIT_FOREVER, False)
assert session.wait(job, session.TIMEOUT_NO_WAIT).terminatedSignal == "SIGKILL"
assert session.wait(never, session.TIMEOUT_NO_WAIT).wasAborted

# A job that cannot be asked about is not one that is gone.
print("stop the server", flush=True)
while not os.path.exists("stopped"):
    time.sleep(0.05)
raises(errors.DrmCommunicationException, session.jobStatus, job)
session.exit()
