// SPDX-License-Identifier: GPL-2.0
/* What can be wrong, in plain words, and which of the kernel's reasons mean it. */
#include "cause.h"

static const struct cause causes[] = {
	{ "link_cut", "unresponsive heartbeat_timeout retry_exceeded connect_timeout replaced",
	  "Nothing gets through on this path: its link is cut, or the peer is down.",
	  "Ping the peer from the path's source address. If other paths work, check this one's cables, switch ports, MTU and firewall.",
	},
	{ "link_down", "",
	  "The local RDMA port is down.",
	  "Check its cable and switch port, \"rdma link\" and \"ip link\". On InfiniBand, check that a subnet manager runs.",
	},
	{ "no_device", "device_removal",
	  "The RDMA device is missing.",
	  "See \"rdma link\" and dmesg. Load its driver, or add a soft device again with \"rdma link add\".",
	},
	{ "unreachable", "",
	  "No RDMA device leads to that address.",
	  "Check the addresses, \"ip route get\", and that the interface has an RDMA device." },
	{ "no_listener", "",
	  "The server's machine is up, but nothing listens on that port.",
	  "Load the server's driver, such as rnbd-server, and compare the ports at both ends." },
	{ "wrong_key", "unknown_key wrong_identity",
	  "The two ends do not have the same key.",
	  "Compare \"rtrsctl key list\" at both ends with \"rtrsctl get auth_keys\" on the client. Add the same secret, under the same name, to both.",
	},
	{ "no_key", "auth_required auth_unsupported",
	  "One end requires authentication, and the other has offered none.",
	  "Give the client a key with \"rtrsctl key add\" and \"rtrsctl set auth_keys=NAME\". Both ends need the native protocol.",
	},
	{ "tampering", "replayed_proof downgrade",
	  "A handshake was replayed or altered, or the server gave no proof.",
	  "Find out who has the peer's address, and who can change this path's packets." },
	{ "not_allowed", "address_not_allowed name_not_allowed",
	  "The server's allow list has no rule for this client.",
	  "On the server, see \"rtrsctl allow list\" and \"rtrsctl allow add\"." },
	{ "not_configured", "",
	  "The server has neither a key nor a rule, and so admits nobody.",
	  "Give the server's rtrs.conf a key or an allow line, or load rtrs-server with allow=RULE.",
	},
	{ "revoked", "",
	  "The server no longer has the key or the rule that let this client in.",
	  "If that was not meant, restore it there. The client returns by itself." },
	{ "evicted", "",
	  "The server's administrator has evicted the session, and it stays down.",
	  "If nobody else has its disks now, run \"rtrsctl path reconnect\" on the client." },
	{ "held_down", "",
	  "This path connects, but fails under load. It is held down while another works.",
	  "Compare the MTU of both ends and of every switch between, and check their error counters. \"rtrsctl path reconnect\" tries it at once.",
	},
	{ "server_closed", "",
	  "The server is closed to new connections.",
	  "Once its keys and allow list are in place, run \"rtrsctl set closed=0\" there." },
	{ "limit_reached",
	  "too_many_sessions too_many_paths too_many_connections too_many_handshakes memory_limit",
	  "The server has reached one of its limits.",
	  "On the server, \"rtrsctl get\" shows them. Raise that one with \"rtrsctl set\", or end sessions that are not needed.",
	},
	{ "no_resources", "",
	  "Memory ran out, or the RDMA device's limits are too low.",
	  "Check free memory and \"rdma resource\". A lower sess_queue_depth needs less." },
	{ "slow_path", "",
	  "This path is much slower than another of its session.",
	  "Look for congestion, pause frames or a longer route, and compare the paths with \"rtrsctl perf run\". The policy service-time steers round it.",
	},
	{ "packet_loss", "",
	  "The port is losing packets, or gets them out of order.",
	  "Look for drops and CRC errors in the switches' counters and \"ethtool -S\", and compare the MTUs. On RoCE, turn on PFC or ECN at both ends and on every switch, for the traffic class that the client's tos selects. Timeouts alone may only mean that a peer has gone. See \"rtrsctl counters\".",
	},
	{ "congestion", "",
	  "A switch marks many of this port's packets as congested, and their senders slow down.",
	  "Nothing, if the link is meant to run at its limit. Otherwise find the switch port that marks with ECN, and what else crosses it. Add a path over another link, or give RTRS a traffic class of its own with tos.",
	},
	{ "paused_by_switch", "",
	  "The switch, or the peer on a direct link, keeps telling this port to stop sending.",
	  "Follow the switches' pause counters to the port that is full or the host that is slow. Use PFC rather than pause for the whole link, and have ECN mark before PFC pauses. \"ethtool -S\" shows the counts.",
	},
	{ "pausing_switch", "",
	  "This port keeps telling the switch to stop sending, because packets come faster than this machine takes them.",
	  "Compare the adapter's LnkSta with its LnkCap in \"lspci -vv\", and check that the PCIe slot is as fast as the link. Look for busy memory or a slow IOMMU. \"ethtool -S\" shows the counts.",
	},
	{ "no_modules", "",
	  "An installed kernel lacks these modules, or prefers others. After a reboot into it, the disks may be missing.",
	  "Run /usr/libexec/rtrs/build-modules, which builds them or says why not. Without packages, repeat \"make install\" with that kernel's KDIR.",
	},
	{ "other_modules", "",
	  "The RTRS that is loaded is the kernel's own, or a vendor's.",
	  "Reboot, or unload all the rnbd and rtrs modules and load them again." },
	{ "stalled_backend", "",
	  "The paths work, but the server's backend is not answering a request.",
	  "Check the exported disk on the server, and dmesg there. If the server shows no old request, the request waits for a buffer or a credit.",
	},
	{ "no_path", "",
	  "No path of the session is up. Its requests wait for a while, and then its disks hold or fail.",
	  "Mend a path, or add one. resume_timeout_ms says how long requests wait." },
	{ "rdma_error", "completion_error qp_error post_failed",
	  "The RDMA device has failed a request or a queue.",
	  "\"rtrsctl counters --nonzero\" says which error, and \"rtrsctl debug err,err_ext\" logs the next. Soft-RoCE also does this when packets are lost.",
	},
	{ "address_change", "",
	  "The path's address or route changed, or its hardware address did, as when a bond fails over.",
	  "Nothing, if the path is back. Otherwise check \"ip address\" and the bond." },
	{ "mismatch", "protocol_mismatch parameter_mismatch",
	  "The two ends' protocols or queue depths do not fit.",
	  "Compare \"rtrsctl get\" at both ends. Check that all paths lead to one server." },
	{ "bad_peer", "protocol_error bad_connect bad_name handshake_timeout",
	  "The peer has broken the protocol, or left a handshake unfinished.",
	  "Check what runs at the peer's address, and its version." },
	{ "name_in_use", "duplicate_path",
	  "The session's name, or the path, is taken.",
	  "Give each client's session its own name, or \"rtrsctl evict\" the holder." },
	{ "refused", "rejected user_refused connect_error",
	  "The connection was refused.",
	  "Run \"rtrsctl doctor\" on the server, and read dmesg there." },
	{ "session_lost", "unknown_session superseded stale_attempt",
	  "One end had given the session or the attempt up, as after an outage or a restart.",
	  "Nothing, if the path is back. Otherwise check that all paths lead to one server." },
	{ "peer_disconnect", "",
	  "The peer has dropped this path.",
	  "Run \"rtrsctl doctor\" on the peer, which knows why." },
	{ "deliberate",
	  "closed admin_disconnect admin_reconnect admin_remove interrupted drained",
	  "The path was closed on purpose, at this end or the other.",
	  "Bring it back with \"rtrsctl path reconnect\", or remove it." },
	{ "disk_holding", "",
	  "The disk has lost its server. It keeps its requests, and fails if hold_timeout_ms passes first.",
	  "Bring the server or a path back, and the disk goes on by itself. If outages here take longer, raise hold_timeout_ms in rtrs.conf.",
	},
	{ "disk_not_served", "",
	  "The server answers, but does not give the disk back yet. The disk keeps its requests until hold_timeout_ms has passed.",
	  "On the server, see \"rtrsctl exports\": the export must be in rtrs.conf with a grant for this client, and its device must be there and not in use. Then reload rtrs-server.",
	},
	{ "disk_gave_up", "",
	  "The disk has failed, because it lost its server and could not wait any longer.",
	  "Mend the session and unmount the disk, which then opens again by itself. To ride through next time, raise hold_timeout_ms in rtrs.conf, and keep resume_timeout_ms above 0.",
	},
	{ "disk_unproven", "",
	  "The disk has failed, because it lost a server whose RNBD cannot prove that it is still the same disk.",
	  "Unmount the disk, which then opens again by itself. To ride through next time, install this RNBD on the server.",
	},
	{ "disk_withdrawn", "",
	  "The disk has failed, because the server has taken away its export, its grant or its device.",
	  "If that was not meant, restore it in the server's rtrs.conf and reload rtrs-server. Then unmount the disk and run \"rtrsctl accept\". Otherwise remove its [disk] here.",
	},
	{ "disk_changed", "",
	  "The disk has failed, because the server now has another device under that name, or one that is smaller or has another block size.",
	  "On the server, give the export a device path that lasts, as in /dev/disk/by-id, and an id if the device has no identity of its own. Once the device is the right one, unmount the disk and run \"rtrsctl accept\".",
	},
	{ "disk_other_writer", "",
	  "The disk has failed, because another client may have written to it meanwhile.",
	  "Make sure that the other has stopped. Unmount the disk, run \"rtrsctl accept\" and check its file system. Grant write to only one client, or shared to all of a cluster.",
	},
	{ "disk_no_record", "",
	  "The disk has failed, because the server has restarted and has no record of who wrote last.",
	  "Unmount the disk, run \"rtrsctl accept\" and check its file system. On the server, keep /var/lib/rnbd on a file system that is writable and lasts across reboots.",
	},
	{ "disk_lost_writes", "",
	  "The disk has failed, because the server went down with writes in its device's cache, which may be lost.",
	  "Unmount the disk, run \"rtrsctl accept\" and check its file system. To ride through power cuts, set write_through in the server's [export], or use a device with no volatile cache.",
	},
	{ "disk_failed", "",
	  "The disk has failed, and gives errors.",
	  "Read dmesg at both ends. Mend the cause, unmount the disk and run \"rtrsctl accept\"." },
	/* The last is for whatever no other claims. */
	{ "unknown", "",
	  "The path failed, for a reason that the kernel does not give or this program not know.",
	  "Read dmesg at both ends." },
};

/* RNBD's reasons have names of their own. For each state, the last row takes any other. */
static const struct {
	const char *state;
	const char *reasons;
	const char *cause;
} of_disks[] = {
	{ .state = "holding", "outage", "disk_holding" },
	{ .state = "holding", NULL, "disk_not_served" },
	{ .state = "failed", "hold_timeout no_hold disconnected evicted", "disk_gave_up" },
	{ .state = "failed", "unproven", "disk_unproven" },
	{ .state = "failed", "revoked removed closed_by_server not_found not_writable",
	  "disk_withdrawn" },
	{ .state = "failed", "other_device shrunk other_block_size", "disk_changed" },
	{ .state = "failed", "other_writer has_writer", "disk_other_writer" },
	{ .state = "failed", "no_record", "disk_no_record" },
	{ .state = "failed", "lost_writes", "disk_lost_writes" },
	{ .state = "failed", NULL, "disk_failed" },
};

static bool has_word(const char *words, const char *word)
{
	char *rest = strdupa(words), *next;

	while ((next = strsep(&rest, " ")))
		if (*next && streq(next, word))
			return true;
	return false;
}

/* Returns the name of the cause, or NULL if the disk is well. */
const char *cause_of_disk(const char *state, const char *reason)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(of_disks); i++)
		if (streq(of_disks[i].state, state) &&
		    (!of_disks[i].reasons || has_word(of_disks[i].reasons, reason)))
			return of_disks[i].cause;
	return NULL;
}

/* A cause's name also stands for itself, as a reason. */
const struct cause *cause_of(const struct drop *drop)
{
	const char *reason = *drop->code ? drop->code : drop->reason;
	size_t i;

	/* The server's user has stopped listening under a session. */
	if (streq(reason, "closed") && streq(drop->side, "server"))
		reason = "no_listener";
	else if (streq(reason, "unreachable") && drop->err == ENODEV)
		reason = "no_device";

	for (i = 0; i < ARRAY_SIZE(causes) - 1; i++)
		if (streq(reason, causes[i].name) || has_word(causes[i].reasons, reason))
			break;
	return &causes[i];
}
