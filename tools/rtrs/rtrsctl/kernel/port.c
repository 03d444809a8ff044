// SPDX-License-Identifier: GPL-2.0
/*
 * The ports of this machine's RDMA devices, and their error counters.
 *
 * RTRS's own count is preferred, since the device's includes its other users.
 * Those that ib_stats only borrows from the device are read from the device, so
 * that their source says so. The names are mlx4's, which therefore needs no alias.
 */
#include "port.h"
#include "util/file.h"

#define DEVICES "/sys/class/infiniband"

/* The aliases are those of mlx5 and bnxt_re, rxe, bnxt_re up to Linux 6.12, and irdma. */
const struct counter counters[NR_COUNTERS] = {
	{ "sq_num_lle", "local length errors in sending", {} },
	{ "rq_num_lle", "local length errors in receiving", { "resp_local_length_error" } },
	{ "sq_num_lqpoe", "local queue pair errors in sending", {} },
	{ "rq_num_lqpoe", "local queue pair errors in receiving", {} },
	{ "sq_num_lpe", "local protection errors in sending", {} },
	{ "rq_num_lpe", "local protection errors in receiving", {} },
	{ "sq_num_wrfe", "sends flushed, as after any drop", { "req_cqe_flush_error" } },
	{ "rq_num_wrfe", "receives flushed, as after any drop", { "resp_cqe_flush_error" } },
	{ "sq_num_mwbe", "memory window bind errors", {} },
	{ "sq_num_bre", "bad responses", {} },
	{ "rq_num_lae", "local access errors", {} },
	{ "sq_num_rire", "invalid requests sent", { "req_remote_invalid_request" } },
	{ "rq_num_rire", "invalid requests received", {} },
	{ "sq_num_rae", "remote access errors caused", { "req_remote_access_errors" } },
	{ "rq_num_rae", "remote access errors detected", { "resp_remote_access_errors" } },
	{ "sq_num_roe", "remote operation errors", {} },
	{ "sq_num_tree", "transport retries exhausted",
	  { "req_transport_retries_exceeded", "retry_exceeded_err" } },
	{ "sq_num_rree", "receiver-not-ready retries exhausted",
	  { "req_rnr_retries_exceeded", "retry_rnr_exceeded_err" } },
	{ "num_cqovf", "completion queue overflows", {} },
	{ "sq_num_rnr", "receiver-not-ready NAKs received",
	  { "rnr_nak_retry_err", "rcvd_rnr_err", "rnr_naks_rcvd", "RNR received" } },
	{ "rq_num_rnr", "receiver-not-ready NAKs sent",
	  { "out_of_buffer", "send_rnr_err", "rx_out_of_buffer", "RNR sent" } },
	{ "sq_num_oos", "out-of-sequence NAKs received",
	  { "packet_seq_err", "rcvd_seq_err", "seq_err_naks_rcvd", "Nak Sequence Error" } },
	{ "rq_num_oos", "requests received out of sequence",
	  { "out_of_sequence", "out_of_seq_request", "oos_drop_count" } },
	{ "rq_num_mce", "bad multicast packets", {} },
	{ "rq_num_udsdprd", "UD packets that found no receive", {} },
	{ "rq_num_ucsdprd", "UC packets that found no receive", {} },
	{ "num_eqovf", "event queue overflows", {} },
	{ "num_baddb", "bad doorbells", {} },
};

static const struct reading unmeasurable = { UNKNOWN, "unmeasurable", NULL };

/* Fills those of the port's readings that are still missing from a directory, and frees that. */
static void take_readings(struct port *port, const char *source, char *dir)
{
	bool of_device = streq(source, "device");
	size_t i, n;

	for (i = 0; i < (of_device ? NR_COUNTERS : FIRST_OF_DEVICE); i++) {
		const struct counter *counter = &counters[i];
		const char * const names[] = {
			counter->name, counter->aliases[0], counter->aliases[1],
			counter->aliases[2], counter->aliases[3],
		};
		struct reading *reading = &port->readings[i];

		for (n = 0; n < ARRAY_SIZE(names) && names[n] && reading->value == UNKNOWN; n++) {
			long long value = file_number(dir, names[n]);

			if (value != UNKNOWN)
				*reading = (struct reading){ value, source,
							     of_device ? names[n] : NULL };
		}
	}
	free(dir);
}

static void read_port(struct port *port, const char *device, const char *number)
{
	char *dir = format(DEVICES "/%s/ports/%s", device, number);
	char label[LABEL_SIZE];
	size_t i;

	SET_TEXT(port->device, text_label(label, device));
	port->number = atoll(number);
	/* It reads as "4: ACTIVE". */
	FILE_READ(dir, "state", port->state);
	SET_TEXT(port->state, port->state + strspn(port->state, "0123456789: "));

	for (i = 0; i < NR_COUNTERS; i++)
		port->readings[i] = unmeasurable;
	take_readings(port, "port",
		      format("/sys/class/rtrs-core/%s/ports/%s/ib_stats", device, number));
	take_readings(port, "device", format("%s/hw_counters", dir));
	take_readings(port, "device", format(DEVICES "/%s/hw_counters", device));
	free(dir);
}

static void read_device(struct ports *ports, const char *device)
{
	char *dir = format(DEVICES "/%s", device);
	struct names numbers = file_list(dir, "ports");
	size_t i;

	for (i = 0; i < numbers.count; i++)
		read_port(APPEND(ports->of, ports->count), device, numbers.of[i]);
	names_free(&numbers);
	free(dir);
}

struct ports ports_read(void)
{
	struct names devices = file_list(DEVICES, "");
	struct ports ports = {};
	size_t i;

	for (i = 0; i < devices.count; i++)
		read_device(&ports, devices.of[i]);
	names_free(&devices);
	return ports;
}

/* Returns NULL if the path's device has gone. */
const struct port *port_of_path(const struct ports *ports, const struct path *path)
{
	const struct port *port;

	for_each_port(port, ports)
		if (streq(port->device, path->device) && port->number == path->stats[STAT_PORT])
			return port;
	return NULL;
}

bool port_is_up(const struct port *port)
{
	return after(port->state, "ACTIVE");
}

long long port_count(const struct port *port, const char *name)
{
	size_t i;

	for (i = 0; i < NR_COUNTERS; i++)
		if (streq(counters[i].name, name))
			return port->readings[i].value;
	return UNKNOWN;
}

/* Reads a file of the port's hw_counters now. */
long long port_hw_count(const struct port *port, const char *name)
{
	char *dir = format(DEVICES "/%s/ports/%lld/hw_counters", port->device, port->number);
	long long count = file_number(dir, name);

	free(dir);
	return count;
}

/* The name is empty if there is none, as on InfiniBand, where the read fails with EINVAL. */
const char *port_netdev(char name[WORD_SIZE], const struct port *port)
{
	char *dir = format(DEVICES "/%s/ports/%lld", port->device, port->number), path[PATH_MAX];
	FILE *file = fopen(file_path(path, dir, "gid_attrs/ndevs/0"), "re");

	if (!file || !fgets(name, WORD_SIZE, file))
		*name = '\0';
	*strchrnul(name, '\n') = '\0';
	if (file)
		fclose(file);
	free(dir);
	return name;
}

/* What a path does not count by itself comes from its @port, if that is not NULL. */
struct reading path_reading(const struct path *path, const struct port *port, size_t counter)
{
	char *file = format("stats/ib_stats/%s", counters[counter].name);
	long long value = file_number(path->dir, file);

	free(file);
	if (value != UNKNOWN)
		return (struct reading){ value, "path", NULL };
	return port ? port->readings[counter] : unmeasurable;
}
