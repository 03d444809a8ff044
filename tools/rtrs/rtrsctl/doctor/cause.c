// SPDX-License-Identifier: GPL-2.0
/* What can be wrong, in plain words, and which of the kernel's reasons mean it. */
#include "cause.h"

/* advice.c explains these patterns, and facts.c has what they put in braces. */
#define ASK_SERVER	"server# rtrsctl doctor"
#define ASK_CLIENT	"client# rtrsctl doctor"
#define RECONNECT	"client# rtrsctl path reconnect {session} {path}"
#define RELOAD(side)	#side "# systemctl reload-or-restart rtrs-" #side
#define PING		"client# ping -c 3 -I {client_address} {server_address}"
#define SHOW_PORT(side)	#side "# rdma link show {port}\n" #side "# ip link show {netdev}"
#define ADD_PORT(side)	#side "# rdma link add {soft_device} type {soft_type} netdev {netdev}"
#define ANY_PROTOCOL(side) #side "# rtrsctl set --save " #side ".protocol=auto"
#define ACCEPT		RELEASE(client) "\nclient# rtrsctl accept {disk}"
#define GRANT_WRITE	"server# rtrsctl grant {export} {client} write"
#define SET_DEVICE	"server# rtrsctl export --force {export} DEVICE"
#define BOTH(patterns)	{ patterns, patterns }

#define RELEASE(side) \
	#side "# umount {mounted}\n" #side "# swapoff {swapping}\n" \
	#side "# mdadm {array} --remove failed"

#define FETCH_KEY \
	"client# ssh root@{server_address} rtrsctl key print {client} | " \
	"rtrsctl map --key - --session={session} {any_export}"

#define START(side) \
	#side "# rtrsctl config check --" #side "\n" #side "# systemctl enable rtrs-" #side "\n" \
	RELOAD(side)

static const struct cause causes[] = {
	{ "no_modules", "",
	  "An installed kernel lacks these modules, or prefers others. After a reboot into it, the disks may be missing.",
	  "Run /usr/libexec/rtrs/build-modules, which builds them or says why not. Without packages, repeat \"make install\" with that kernel's KDIR.",
	  {} },
	{ "other_modules", "",
	  "The RTRS that is loaded is the kernel's own, or a vendor's.",
	  "Reboot, or unload all the rnbd and rtrs modules and load them again.", {} },
	{ "bad_config", "",
	  "rtrs.conf or a key file is wrong. Reloads are refused, and nothing would start at the next boot.",
	  "Correct the line that is named above, and check the file again.",
	  { "client# rtrsctl config check", "server# rtrsctl config check" } },
	{ "not_started", "",
	  "rtrs.conf configures this side, but its service is not running.",
	  "Start it, now and at every boot. If that fails, its journal says why.",
	  { START(client), START(server) } },
	{ "not_tried", "",
	  "This is in the configuration, but is not there. It was removed by hand, or its first attempt has not ended.",
	  "Reload the client, which tries it again.", { RELOAD(client) } },
	{ "link_cut", "unresponsive heartbeat_timeout retry_exceeded connect_timeout replaced",
	  "Nothing gets through on this path: its link is cut, or the peer is down.",
	  "If a ping fails too, check the peer, and this link's cables and switch ports. If it works, let UDP port 4791 through any firewall for RoCE. The path returns by itself.",
	  BOTH(PING) },
	{ "large_frames", "",
	  "This path's link carries small packets, but drops large ones. A switch or the server has a smaller MTU than this machine.",
	  "Give every switch port on the way, and the server, this machine's MTU. Or lower the MTU here, and put that in your network configuration too.",
	  { "client# ip link set dev {jumbo_netdev} mtu 1500\n" RECONNECT } },
	{ "link_down", "",
	  "The local RDMA port is down.",
	  "Check its cable and switch port. On InfiniBand, check that a subnet manager runs. The path returns by itself.",
	  { SHOW_PORT(client), SHOW_PORT(server) } },
	{ "no_device", "device_removal",
	  "The RDMA device is missing.",
	  "Load the adapter's RDMA driver; dmesg says if that has failed. A soft device must be added again, and also at every boot.",
	  { ADD_PORT(client), ADD_PORT(server) } },
	{ "unreachable", "",
	  "No route leads to that address, or nobody on the link has it.",
	  "Check the address in rtrs.conf. Then check that its route leaves through an interface with an RDMA device, and that the server is up.",
	  { "client# ip route get {server_address}" } },
	{ "no_listener", "",
	  "The server's machine is up, but nothing listens on that port.",
	  "Start the server. If it runs, compare the port in rtrs.conf at both ends.",
	  { START(server) } },
	{ "wrong_key", "unknown_key wrong_identity",
	  "The two ends do not have the same key.",
	  "Give the client the key that the server has for it. If the server has none, \"rtrsctl grant\" there makes one.",
	  { FETCH_KEY, ASK_CLIENT } },
	{ "no_key", "auth_required auth_unsupported",
	  "One end requires a key, and the other has offered none.",
	  "Give \"rtrsctl map --key -\" what \"rtrsctl key print CLIENT\" prints on the server. If that has no key for the client, \"rtrsctl grant\" there makes one. Keys need these modules, and the native protocol, at both ends.",
	  { "[auth_required] " FETCH_KEY "\n[auth_unsupported] " ASK_SERVER,
	    "[auth_required] " ASK_CLIENT "\n[auth_unsupported] " ANY_PROTOCOL(server) } },
	{ "tampering", "replayed_proof downgrade",
	  "A handshake was replayed or altered, or the server gave no proof.",
	  "Find out who has the peer's address, and who can change this path's packets.", {} },
	{ "not_allowed", "address_not_allowed name_not_allowed",
	  "The server's allow list has no rule for this client.",
	  "If the client is one of yours, add a rule for it on the server.",
	  { ASK_SERVER,
	    "[name_not_allowed] server# rtrsctl allow list\n"
	    "[address_not_allowed] server# rtrsctl allow add --save {client_address}" } },
	{ "not_configured", "",
	  "The server has neither a key nor a rule, and so admits nobody.",
	  "Make a key for the client: with \"rtrsctl export\" for a new disk, or with \"rtrsctl grant EXPORT CLIENT\" if its key was removed. Either prints what to run on the client. Or give the server's rtrs.conf a key or an allow line, and reload it.",
	  { ASK_SERVER } },
	{ "revoked", "",
	  "The server no longer has the key or the rule that let this client in.",
	  "If that was not meant, put it back in the server's rtrs.conf, and reload. The client returns by itself.",
	  BOTH(RELOAD(server)) },
	{ "evicted", "",
	  "The server's administrator has evicted the session, and it stays down.",
	  "Make sure that nobody else has its disks now, and reconnect it.", { RECONNECT } },
	{ "held_down", "",
	  "This path connects, but fails under load. It is held down while another works.",
	  "Compare the MTU of both ends and of every switch between, and check their error counters. When that is mended, end the wait.",
	  { RECONNECT } },
	{ "server_closed", "",
	  "The server is closed to new connections.",
	  "Once its keys and allow list are in place, open it.",
	  BOTH("server# rtrsctl set closed=0") },
	{ "limit_reached",
	  "too_many_sessions too_many_paths too_many_connections too_many_handshakes memory_limit",
	  "The server has reached one of its limits.",
	  "Raise the limit, or end sessions that are not needed.",
	  { ASK_SERVER, "server# rtrsctl set --save {higher_limit}" } },
	{ "no_resources", "",
	  "Memory ran out, or the RDMA device's limits are too low.",
	  "Check free memory and \"rdma resource\". A lower sess_queue_depth in the server's rtrs.conf needs less.",
	  {} },
	{ "slow_path", "",
	  "This path is much slower than another of its session.",
	  "Look for congestion, pause frames or a longer route. The default policy already avoids the path. To take it out of use meanwhile, drain it.",
	  { NULL, ASK_CLIENT } },
	{ "packet_loss", "",
	  "The port is losing packets, or gets them out of order.",
	  "Look for drops and CRC errors in the switches' counters and \"ethtool -S\", and compare the MTUs. On RoCE, turn on PFC or ECN at both ends and on every switch, for the traffic class that the client's tos selects. Timeouts alone may only mean that a peer has gone. See \"rtrsctl counters\".",
	  {} },
	{ "congestion", "",
	  "A switch marks many of this port's packets as congested, and their senders slow down.",
	  "Nothing, if the link is meant to run at its limit. Otherwise find the switch port that marks with ECN, and what else crosses it. Add a path over another link, or give RTRS a traffic class of its own with tos.",
	  {} },
	{ "paused_by_switch", "",
	  "The switch, or the peer on a direct link, keeps telling this port to stop sending.",
	  "Follow the switches' pause counters to the port that is full or the host that is slow. Use PFC rather than pause for the whole link, and have ECN mark before PFC pauses. \"ethtool -S\" shows the counts.",
	  {} },
	{ "pausing_switch", "",
	  "This port keeps telling the switch to stop sending, because packets come faster than this machine takes them.",
	  "Compare the adapter's LnkSta with its LnkCap in \"lspci -vv\", and check that the PCIe slot is as fast as the link. Look for busy memory or a slow IOMMU. \"ethtool -S\" shows the counts.",
	  {} },
	{ "stalled_backend", "",
	  "The paths work, but the server's device is not answering a request.",
	  "Check the exported device on the server, and dmesg there. If the server shows no old request, the request waits for a buffer or a credit.",
	  { ASK_SERVER, "server# dmsetup resume {suspended}" } },
	{ "no_path", "",
	  "No path of the session is up. Its requests wait for resume_timeout_ms, and then its disks hold or fail.",
	  "See the findings about its paths. One working path is enough.", {} },
	{ "rdma_error", "completion_error qp_error post_failed",
	  "The RDMA device has failed a request or a queue.",
	  "\"rtrsctl counters --nonzero\" says which error, and \"rtrsctl debug err,err_ext\" logs the next. Soft-RoCE also does this when packets are lost.",
	  {} },
	{ "address_change", "",
	  "The path's address or route changed, or its hardware address did, as when a bond fails over.",
	  "Nothing, if the path is back. Otherwise check \"ip address\" and the bond.", {} },
	{ "mismatch", "protocol_mismatch parameter_mismatch",
	  "The two ends' protocols or queue depths do not fit.",
	  "Let both ends choose their protocol. If the depths differ, check that all paths lead to one server.",
	  BOTH("[protocol_mismatch] " ANY_PROTOCOL(server) "\n"
	       "[protocol_mismatch] " ANY_PROTOCOL(client)) },
	{ "fallback", "",
	  "The session has fallen back to mainline's protocol, v2.0. It has no fast failover, no resume, and no guard against stale writes.",
	  "Give the server these modules, let it choose its protocol, and restart it. If v2.0 is meant, say so with \"rtrsctl set --save client.protocol=v2\".",
	  { ANY_PROTOCOL(server) "\nserver# systemctl restart rtrs-server" } },
	{ "bad_peer", "protocol_error bad_connect bad_name handshake_timeout",
	  "The peer has broken the protocol, or left a handshake unfinished.",
	  "Check what runs at the peer's address, and its version.", {} },
	{ "name_in_use", "duplicate_path",
	  "The session's name, or the path, is taken.",
	  "Give each client's [session] a name of its own in rtrs.conf. If the holder has gone for good, end its session with \"rtrsctl evict\".",
	  BOTH("server# rtrsctl show --server {session}") },
	{ "refused", "rejected user_refused connect_error",
	  "The connection was refused.",
	  "The server's doctor and its dmesg say why.", { ASK_SERVER } },
	{ "session_lost", "unknown_session superseded stale_attempt",
	  "One end had given the session or the attempt up, as after an outage or a restart.",
	  "Nothing, if the path is back. Otherwise check that all paths lead to one server.", {} },
	{ "peer_disconnect", "",
	  "The peer has dropped this path.",
	  "Ask the peer, which knows why.", { ASK_SERVER, ASK_CLIENT } },
	{ "drained", "",
	  "An address is drained for maintenance, so its paths stay down.",
	  "When the work is done, end the drain on the machine that has it. \"rtrsctl drain\" lists a machine's drains.",
	  { "client# rtrsctl undrain --client {drain}\n[server] " ASK_SERVER,
	    "server# rtrsctl undrain --server {drain}" } },
	{ "deliberate", "closed admin_disconnect admin_reconnect admin_remove interrupted",
	  "The path was disconnected by hand, and stays down.",
	  "Bring it back. To keep a path out of use for maintenance, drain it, which raises no alert.",
	  { RECONNECT } },
	{ "not_exported", "",
	  "The server does not offer this disk to this client. The export, its device or the grant is missing, or the export is paused.",
	  "Check the export's name. The server does not tell a client the reason, so run the doctor there.",
	  { ASK_SERVER } },
	{ "no_export", "",
	  "A client asks for an export that this server does not have.",
	  "Correct the name on the client. Or, if the client should have such a disk, export one: put its path in place of DEVICE.",
	  { NULL, "server# rtrsctl export {export} DEVICE {client}" } },
	{ "no_grant", "",
	  "A client asks for an export that it is not granted.",
	  "If it should have the disk, grant it. Put read in place of write for a reader.",
	  { NULL, GRANT_WRITE } },
	{ "export_paused", "",
	  "The server has paused this export, or has not made it. Its clients hold their I/O.",
	  "Reload the server, which enables each export in rtrs.conf. For one that was made by hand, write 1 to its file enable.",
	  BOTH(RELOAD(server)) },
	{ "export_no_device", "",
	  "The export's path leads to no block device.",
	  "Bring the device back, as by activating its volume group. If it has moved, put a path that lasts in place of DEVICE, such as one in /dev/disk/by-id.",
	  { NULL, SET_DEVICE } },
	{ "device_errors", "",
	  "The exported device is failing requests, and its clients get the errors.",
	  "Read dmesg on the server, and check the device's health.", {} },
	{ "read_only_grant", "",
	  "The client wants to write, but may only read.",
	  "Grant it write. Or map the disk read-only, with \"access_mode = ro\" in its rtrs.conf.",
	  BOTH(GRANT_WRITE) },
	{ "read_only_device", "",
	  "The client wants to write, but the server's device is read-only.",
	  "Map the disk with \"access_mode = ro\" in the client's rtrs.conf. Or make the device writable, also wherever it is set up at boot.",
	  { ASK_SERVER, "server# blockdev --setrw {device}" } },
	{ "device_in_use", "",
	  "The server itself uses the device, for a file system, swap, LVM or md. So no client may write to it.",
	  "End that use. Take it out of the server's /etc/fstab, or keep its LVM and md from assembling the device. \"lsblk\" shows the user.",
	  { ASK_SERVER, RELEASE(server) } },
	{ "has_writer", "",
	  "Another session has this export open for writing.",
	  "Unmap it on that client. If that client has failed, evict its session. Several may write only if all are granted shared.",
	  { ASK_SERVER, "server# rtrsctl evict {writer}" } },
	{ "server_refusal", "",
	  "The server has refused a disk or a request.",
	  "The manual's page \"Exports and disks\" explains each reason. Read dmesg on the server.",
	  { ASK_SERVER } },
	{ "disk_missing", "",
	  "The disk cannot be mapped, because no path reaches its server.",
	  "Mend a path of its session. rtrs-client.service then maps the disk.", {} },
	{ "disk_holding", "",
	  "The disk has lost its server. It keeps its requests, and fails if hold_timeout_ms passes first.",
	  "Bring the server or a path back, and the disk goes on by itself. If outages here take longer, raise hold_timeout_ms in rtrs.conf.",
	  {} },
	{ "disk_not_served", "",
	  "The server answers, but does not give the disk back yet. The disk keeps its requests until hold_timeout_ms has passed.",
	  "Ask the server why. The disk goes on by itself.", { ASK_SERVER } },
	{ "disk_gave_up", "",
	  "The disk has failed, because its session was ended on purpose, or it could not wait any longer for its server.",
	  "Mend the session and unmount the disk, which then opens again by itself. To ride through next time, raise hold_timeout_ms in rtrs.conf, and keep resume_timeout_ms above 0.",
	  { RELEASE(client) } },
	{ "disk_unproven", "",
	  "The disk has failed, because it lost a server whose RNBD cannot prove that it is still the same disk.",
	  "Unmount the disk, which then opens again by itself. To ride through next time, install this RNBD on the server.",
	  { RELEASE(client) } },
	{ "disk_withdrawn", "",
	  "The disk has failed, because the server has taken away its export, its grant or its device.",
	  "If that was not meant, restore it there, and take the disk back. If grant makes a new key, run the command that it prints first. Otherwise remove the disk with \"rtrsctl unmap\".",
	  { "[revoked] server# rtrsctl grant {export} {client} {access}\n" ACCEPT } },
	{ "disk_changed", "",
	  "The disk has failed, because the server now has another device under that name, or one that is smaller or has another block size.",
	  "First give the export the right DEVICE, by a path that lasts, as in /dev/disk/by-id. Give it an id in rtrs.conf if the device has no identity of its own. Only then accept the disk.",
	  { SET_DEVICE "\n" ACCEPT, ASK_CLIENT } },
	{ "disk_other_writer", "",
	  "The disk has failed, because the server or another client may have written to it meanwhile.",
	  "Make sure that the other has stopped. Then accept the disk, and check its file system. Grant write to only one client, or shared to all of a cluster.",
	  { ACCEPT, ASK_CLIENT } },
	{ "disk_no_record", "",
	  "The disk has failed, because the server has restarted and has no record of who wrote last.",
	  "Accept the disk, and check its file system. On the server, keep /var/lib/rnbd on a file system that is writable and lasts across reboots.",
	  { ACCEPT, ASK_CLIENT } },
	{ "disk_lost_writes", "",
	  "The disk has failed, because the server went down with writes in its device's cache, which may be lost.",
	  "Accept the disk, and check its file system. To ride through power cuts, set write_through in the server's [export], or use a device with no volatile cache.",
	  { ACCEPT, ASK_CLIENT } },
	{ "disk_failed", "",
	  "The disk has failed, and gives errors.",
	  "Read dmesg at both ends. Mend the cause, and accept the disk.", { ACCEPT } },
	/* The last is for whatever no other claims. */
	{ "unknown", "",
	  "The path failed, for a reason that the kernel does not give or this program not know.",
	  "Read dmesg at both ends.", {} },
};

/*
 * RNBD's reasons have names of their own. For each state, the last row takes any other.
 * A refusal is judged as a disk that is missing.
 */
static const struct {
	const char *states;
	const char *reasons;
	const char *cause;
} of_disks[] = {
	{ .states = "holding", "outage", "disk_holding" },
	{ .states = "holding missing", "paused", "export_paused" },
	{ .states = "holding missing", "not_found not_block revoked removed", "not_exported" },
	{ .states = "holding missing", "claimed", "device_in_use" },
	{ .states = "holding", NULL, "disk_not_served" },
	{ .states = "missing", "not_writable", "read_only_grant" },
	{ .states = "missing", "read_only", "read_only_device" },
	{ .states = "missing", "has_writer", "has_writer" },
	{ .states = "failed", "hold_timeout no_hold disconnected evicted", "disk_gave_up" },
	{ .states = "failed", "unproven", "disk_unproven" },
	{ .states = "failed", "revoked removed closed_by_server not_found not_writable",
	  "disk_withdrawn" },
	{ .states = "failed missing", "other_device shrunk other_block_size", "disk_changed" },
	{ .states = "failed missing", "other_writer has_writer", "disk_other_writer" },
	{ .states = "failed missing", "no_record", "disk_no_record" },
	{ .states = "failed missing", "lost_writes", "disk_lost_writes" },
	{ .states = "failed", NULL, "disk_failed" },
	{ .states = "missing", NULL, "server_refusal" },
};

static bool has_word(const char *words, const char *word)
{
	char *rest = strdupa(words), *next;

	while ((next = strsep(&rest, " ")))
		if (*next && streq(next, word))
			return true;
	return false;
}

/* @names has spaces between them. */
bool cause_is_among(const struct cause *cause, const char *names)
{
	return has_word(names, cause->name);
}

/* What was done on purpose matters only while it lasts. */
bool cause_is_meant(const struct cause *cause)
{
	return cause_is_among(cause, "deliberate drained");
}

/* Returns the name of the cause, or NULL if the disk is well. */
const char *cause_of_disk(const char *state, const char *reason)
{
	size_t i;

	for (i = 0; i < ARRAY_SIZE(of_disks); i++)
		if (has_word(of_disks[i].states, state) &&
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
