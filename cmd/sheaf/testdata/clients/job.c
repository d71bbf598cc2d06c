/* Runs one job through drmaa.h, and prints how it ended. */
#include <stdio.h>

#include "drmaa.h"

int main(void) {
	char error[DRMAA_ERROR_STRING_BUFFER], id[DRMAA_JOBNAME_BUFFER], cut[4];
	const char *args[] = {"-c", "exit 7", NULL};
	drmaa_job_template_t *job;
	int status, code;
	if (drmaa_init(NULL, error, sizeof error) || drmaa_allocate_job_template(&job, error, sizeof error) ||
	    drmaa_set_attribute(job, DRMAA_REMOTE_COMMAND, "/bin/sh", error, sizeof error) ||
	    drmaa_set_vector_attribute(job, DRMAA_V_ARGV, args, error, sizeof error) ||
	    drmaa_get_attribute(job, DRMAA_REMOTE_COMMAND, cut, sizeof cut, error, sizeof error) ||
	    drmaa_run_job(id, sizeof id, job, error, sizeof error) || drmaa_delete_job_template(job, error, sizeof error) ||
	    drmaa_wait(id, NULL, 0, &status, DRMAA_TIMEOUT_WAIT_FOREVER, NULL, error, sizeof error) ||
	    drmaa_wexitstatus(&code, status, error, sizeof error)) {
		fprintf(stderr, "%s\n", error);
		return 1;
	}
	printf("%s %d, %s\n", cut, code, drmaa_strerror(drmaa_run_job(id, sizeof id, job, NULL, 0)));
	return drmaa_exit(error, sizeof error);
}
