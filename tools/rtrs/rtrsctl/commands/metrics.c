// SPDX-License-Identifier: GPL-2.0
/* metrics: everything that is counted, in Prometheus's text format. */
#include "kernel/port.h"
#include "survey/survey.h"

/**
 * struct metric - a sample for each session or each path, from one of its stats
 * @name: after "rtrs_session_" or "rtrs_path_". Its ending gives the type and the unit.
 * @help: NULL if it continues the family before it
 * @stat: which
 * @labels: further ones, or NULL
 */
struct metric {
	const char *name;
	const char *help;
	enum stat_id stat;
	const char *labels;
};

static const struct metric session_metrics[] = {
	{ "paths_up", "Paths that are up.", STAT_UP, NULL },
	{ "paths_wanted", "A client's paths that should be up.", STAT_WANTED, NULL },
	{ "oldest_request_seconds", "Age of the oldest request.", STAT_OLDEST_NS, NULL },
	{ "pool_bytes", "The server's buffers for the session.", STAT_POOL_BYTES, NULL },
	{ "stale_requests_total", "Late copies of requests, discarded.", STAT_STALE, NULL },
	{ "repeated_requests_total", "Resends that had arrived before.", STAT_REPEATED, NULL },
	{}
};

static const struct metric path_metrics[] = {
	{ "up", "Whether the path is up.", STAT_UP, NULL },
	{ "wanted", "Whether a client's path should be up.", STAT_WANTED, NULL },
	{ "requests_total", "Requests, resends included.", STAT_READS, ",op=\"read\"" },
	{ "requests_total", NULL, STAT_WRITES, ",op=\"write\"" },
	{ "bytes_total", "Their data and user messages.", STAT_READ_BYTES, ",op=\"read\"" },
	{ "bytes_total", NULL, STAT_WRITE_BYTES, ",op=\"write\"" },
	{ "requests_in_flight", "Requests that await an answer.", STAT_IN_FLIGHT, NULL },
	{ "failovers_total", "Requests taken over from another path.", STAT_FAILOVERS, NULL },
	{ "reconnects_total", "Reconnects that succeeded.", STAT_RECONNECTS, NULL },
	{ "failed_reconnects_total", "Reconnects that failed.", STAT_FAILED_RECONNECTS, NULL },
	{ "drops_total", "Drops and failed attempts.", STAT_DROPS, NULL },
	{ "errors_total", "RDMA errors, other than flushes.", STAT_ERRORS, NULL },
	{ "round_trip_seconds", "Round trip of the latest heartbeat.", STAT_ROUND_TRIP_NS, NULL },
	{ "smoothed_round_trip_seconds", "Mean of recent round trips.", STAT_SMOOTHED_NS, NULL },
	{ "connections", "Connections that are open.", STAT_CONNECTIONS, NULL },
	{ "priority", "Working paths with the lowest carry the I/O.", STAT_PRIORITY, NULL },
	{}
};

/* As struct metric, for a line of a disk's or an export's stats. */
struct tally_metric {
	const char *name;
	const char *help;
	const char *line;
	const char *labels;
};

static const struct tally_metric disk_metrics[] = {
	{ "holds_total", "Times that the disk began to hold.", "holds", "" },
	{ "reopens_total", "Times that it was opened again.", "reopens", "" },
	{ "failures_total", "Times that it failed.", "failures", "" },
	{ "resent_requests_total", "Requests that were held, and sent again.", "resent", "" },
	{ "failed_fast_requests_total", "Requests that got an error rather than wait.",
	  "failed_fast", "" },
	{ "bounced_requests_total", "Requests that the server sent back unrun.", "bounced", "" },
	{}
};

static const struct tally_metric export_metrics[] = {
	{ "clients", "Sessions that have the export open.", "clients", "" },
	{ "opens_total", "Times that it was opened.", "opens", "" },
	{ "requests_total", "Requests.", "reads", ",op=\"read\"" },
	{ "requests_total", NULL, "writes", ",op=\"write\"" },
	{ "requests_total", NULL, "flushes", ",op=\"flush\"" },
	{ "requests_total", NULL, "discards", ",op=\"discard\"" },
	{ "bytes_total", "Their data.", "read_bytes", ",op=\"read\"" },
	{ "bytes_total", NULL, "write_bytes", ",op=\"write\"" },
	{ "errors_total", "Requests that the device failed.", "errors", "" },
	{}
};

static const char *destination;

static const struct opt metrics_options[] = {
	{ 'f', "file", "FILE", &destination, "replace FILE in one step, and print nothing" },
	{}
};

static FILE *out;

static void print_family(const char *scope, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP rtrs_%s%s %s\n# TYPE rtrs_%s%s %s\n", scope, name, help, scope, name,
		type ?: text_ends_in(name, "_total") ? "counter" : "gauge");
}

/* @before is "{" or ",". The value is printable, as all text is that was read. */
static void print_label(const char *before, const char *name, const char *value)
{
	fprintf(out, "%s%s=\"", before, name);
	for (; *value; value++) {
		if (*value == '\\' || *value == '"')
			fputc('\\', out);
		fputc(*value, out);
	}
	fputc('"', out);
}

/* Begins a sample of a session, or of its @path. */
static void print_subject(const char *name, const struct session *session, const struct path *path)
{
	fprintf(out, "rtrs_%s_%s", path ? "path" : "session", name);
	print_label("{", "side", session->side->name);
	print_label(",", "session", session->label);
	if (path)
		print_label(",", "path", path->name);
}

static void print_sample(const struct metric *metric, const struct session *session,
			 const struct path *path)
{
	long long value = (path ? path->stats : session->stats)[metric->stat];

	if (value == UNKNOWN)
		return;
	print_subject(metric->name, session, path);
	fprintf(out, "%s} ", metric->labels ?: "");
	if (text_ends_in(metric->name, "_seconds"))
		fprintf(out, "%.9g\n", (double)value / NS_PER_SEC);
	else
		fprintf(out, "%lld\n", value);
}

static void print_sessions(const struct sessions *sessions)
{
	const struct session *session;
	const struct metric *metric;

	print_family("session_", "info", NULL, "What a session is.");
	for_each_session(session, sessions) {
		print_subject("info", session, NULL);
		print_label(",", "protocol", session->protocol);
		print_label(",", "policy", session->policy);
		print_label(",", "peer", session->peer);
		fputs("} 1\n", out);
	}
	print_family("session_", "fallback", NULL, "Whether it speaks v2.0 without being told to.");
	for_each_session(session, sessions) {
		print_subject("fallback", session, NULL);
		fprintf(out, "} %d\n", session_has_fallen_back(session));
	}
	for (metric = session_metrics; metric->name; metric++) {
		print_family("session_", metric->name, NULL, metric->help);
		for_each_session(session, sessions)
			print_sample(metric, session, NULL);
	}
}

static void print_paths(const struct sessions *sessions)
{
	const struct session *session;
	const struct metric *metric;
	const struct path *path;

	print_family("path_", "info", NULL, "Where a path leaves this machine.");
	for_each_session(session, sessions) {
		for_each_path(path, session) {
			if (!path->dir)
				continue;
			print_subject("info", session, path);
			print_label(",", "device", path->device);
			fprintf(out, ",port=\"%lld\"} 1\n", path->stats[STAT_PORT]);
		}
	}
	for (metric = path_metrics; metric->name; metric++) {
		if (metric->help)
			print_family("path_", metric->name, NULL, metric->help);
		for_each_session(session, sessions)
			for_each_path(path, session)
				print_sample(metric, session, path);
	}
}

static void print_histogram(const struct session *session, const struct path *path)
{
	long long count = 0;
	int i;

	for (i = 0; i < HISTOGRAM_BUCKETS; i++) {
		count += path->histogram[i];
		print_subject("request_duration_seconds_bucket", session, path);
		if (i < HISTOGRAM_BUCKETS - 1)
			fprintf(out, ",le=\"%.9g\"} %lld\n", (double)(NS_PER_US << i) / NS_PER_SEC,
				count);
		else
			fprintf(out, ",le=\"+Inf\"} %lld\n", count);
	}
	if (path->histogram_sum_ns != UNKNOWN) {
		print_subject("request_duration_seconds_sum", session, path);
		fprintf(out, "} %.9f\n", (double)path->histogram_sum_ns / NS_PER_SEC);
	}
	print_subject("request_duration_seconds_count", session, path);
	fprintf(out, "} %lld\n", count);
}

static void print_histograms(const struct sessions *sessions)
{
	const struct session *session;
	const struct path *path;

	print_family("path_", "request_duration_seconds", "histogram",
		     "Time that requests took while the histogram was on.");
	for_each_session(session, sessions)
		for_each_path(path, session)
			if (path->has_histogram)
				print_histogram(session, path);
}

static void print_reasons(const char *name, const char *help, const char *dir, const char *file)
{
	struct tallies reasons = tallies_read(dir, file);
	const struct tally *reason;

	print_family("server_", name, NULL, help);
	for_each_of(reason, &reasons) {
		fprintf(out, "rtrs_server_%s", name);
		print_label("{", "reason", reason->name);
		fprintf(out, "} %lld\n", reason->value);
	}
	free(reasons.of);
}

static void print_disk(const char *name, const struct disk *disk)
{
	fprintf(out, "rtrs_disk_%s", name);
	print_label("{", "disk", disk->device);
	print_label(",", "name", disk->name);
	print_label(",", "session", disk->session);
	print_label(",", "export", disk->export);
}

static void print_disk_states(const struct disks *disks)
{
	static const char * const states[] = { "open", "holding", "failed", MISSING };
	const struct disk *disk;
	size_t i;

	print_family("disk_", "state", NULL, "Whether the disk is in this state.");
	for_each_of(disk, disks) {
		for (i = 0; i < ARRAY_SIZE(states); i++) {
			print_disk("state", disk);
			fprintf(out, ",state=\"%s\"} %d\n", states[i],
				streq(disk->state, states[i]));
		}
	}
	print_family("disk_", "cause", NULL, "Why it is not open.");
	for_each_of(disk, disks) {
		print_disk("cause", disk);
		print_label(",", "cause", *disk->cause ? disk->cause : "none");
		fputs("} 1\n", out);
	}
}

static void print_disk_info(const struct disks *disks)
{
	const struct disk *disk;
	char *places;

	print_family("disk_", "info", NULL, "How a disk is mapped, and where it is mounted.");
	for_each_of(disk, disks) {
		places = names_join(&disk->uses.mounts.places, " ");
		print_disk("info", disk);
		print_label(",", "mode", disk->mode);
		print_label(",", "mountpoints", places);
		fputs("} 1\n", out);
		free(places);
	}
}

static void print_disks(const struct disks *disks)
{
	const struct tally_metric *metric;
	const struct disk *disk;
	long long value;

	print_disk_info(disks);
	print_disk_states(disks);
	for (metric = disk_metrics; metric->name; metric++) {
		print_family("disk_", metric->name, NULL, metric->help);
		for_each_of(disk, disks) {
			value = tally_of(&disk->stats, metric->line);
			if (value == UNKNOWN)
				continue;
			print_disk(metric->name, disk);
			fprintf(out, "} %lld\n", value);
		}
	}
}

static void print_export(const char *name, const struct export *export)
{
	fprintf(out, "rtrs_export_%s", name);
	print_label("{", "export", export->name);
}

/* A series for every reason of every export would be most of the file. */
static void print_export_refusals(const struct exports *exports)
{
	const struct export *export;
	const struct tally *reason;

	print_family("export_", "refusals_total", NULL, "Refusals, for each reason it has met.");
	for_each_of(export, exports) {
		for_each_of(reason, &export->refusals) {
			if (!reason->value)
				continue;
			print_export("refusals_total", export);
			print_label(",", "reason", reason->name);
			fprintf(out, "} %lld\n", reason->value);
		}
	}
}

static void print_export_states(const struct exports *exports)
{
	static const char * const states[] = { "open", "idle", "paused", "no_device", MISSING };
	const struct export *export;
	size_t i;

	print_family("export_", "state", NULL, "Whether the export is in this state.");
	for_each_of(export, exports) {
		for (i = 0; i < ARRAY_SIZE(states); i++) {
			print_export("state", export);
			fprintf(out, ",state=\"%s\"} %d\n", states[i],
				streq(export->state, states[i]));
		}
	}
}

static void print_exports(const struct exports *exports)
{
	const struct tally_metric *metric;
	const struct export *export;
	long long value;

	print_export_states(exports);
	print_family("export_", "enabled", NULL, "Whether the export is enabled, and not paused.");
	for_each_of(export, exports) {
		print_export("enabled", export);
		fprintf(out, "} %lld\n", export->enabled);
	}
	for (metric = export_metrics; metric->name; metric++) {
		if (metric->help)
			print_family("export_", metric->name, NULL, metric->help);
		for_each_of(export, exports) {
			value = tally_of(&export->stats, metric->line);
			if (value == UNKNOWN)
				continue;
			print_export(metric->name, export);
			fprintf(out, "%s} %lld\n", metric->labels, value);
		}
	}
	print_export_refusals(exports);
}

static void print_usage(const char *file, const char *help)
{
	long long value = file_number(SERVER_FILES, file);

	print_family("server_", file, NULL, help);
	if (value != UNKNOWN)
		fprintf(out, "rtrs_server_%s %lld\n", file, value);
}

static void print_port(const char *name, const struct port *port)
{
	fprintf(out, "rtrs_port_%s", name);
	print_label("{", "device", port->device);
	fprintf(out, ",port=\"%lld\"", port->number);
}

static void print_ports(const struct ports *ports)
{
	const struct port *port;
	size_t i;

	print_family("port_", "up", NULL, "Whether the RDMA port is active.");
	for_each_port(port, ports) {
		print_port("up", port);
		fprintf(out, "} %d\n", port_is_up(port));
	}
	print_family("port_", "errors_total", NULL, "RDMA errors of RTRS, or of the whole device.");
	for_each_port(port, ports) {
		for (i = 0; i < NR_COUNTERS; i++) {
			if (port->readings[i].value == UNKNOWN)
				continue;
			print_port("errors_total", port);
			print_label(",", "counter", counters[i].name);
			print_label(",", "source", port->readings[i].source);
			fprintf(out, "} %lld\n", port->readings[i].value);
		}
	}
}

static int metrics(char **operands)
{
	struct survey survey = survey_take(NULL);
	struct ports ports = ports_read();
	int status = STATUS_OK;
	size_t length;
	char *text;

	out = must(open_memstream(&text, &length));
	print_family("config_", "valid", NULL, "Whether rtrs.conf can be understood.");
	fprintf(out, "rtrs_config_valid %d\n", !survey.file_error);
	print_sessions(&survey.sessions);
	print_paths(&survey.sessions);
	print_histograms(&survey.sessions);
	print_disks(&survey.disks);
	print_exports(&survey.exports);
	print_reasons("drops_total", "Dropped paths and refused connections.", SERVER_FILES,
		      "drops");
	print_reasons("refusals_total", "Opens and requests that RNBD has refused.",
		      RNBD_SERVER_CONTROL, "refusals");
	print_usage("sessions", "Sessions that count towards max_sessions.");
	print_usage("handshakes", "Paths that count towards max_handshakes.");
	print_usage("memory_bytes", "What counts towards memory_limit_mb.");
	print_usage("pool_bytes", "What counts towards pool_limit_mb.");
	print_ports(&ports);
	must(fclose(out) ? NULL : text);

	if (destination)
		status = file_replace(destination, text);
	else
		fputs(text, stdout);
	free(text);
	free(ports.of);
	survey_free(&survey);
	return status;
}

const struct command metrics_commands[] = {
	{ "metrics", "", 0, 0, "print metrics for Prometheus", { metrics_options }, NULL, metrics },
	{}
};
