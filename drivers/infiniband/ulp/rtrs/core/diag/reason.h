/* SPDX-License-Identifier: GPL-2.0 */
/* Why a path was dropped or a connection refused. */
#ifndef RTRS_CORE_DIAG_REASON_H
#define RTRS_CORE_DIAG_REASON_H

#include <linux/atomic.h>
#include <linux/stdarg.h>
#include <linux/time64.h>

struct rtrs_ident;

/*
 * Each reason, its name, and the errno that a failed connect returns for it. A
 * server sends the reason's number when it refuses, so add new ones at the end.
 */
#define RTRS_REASONS(R)							\
	R(NONE,			none,			ECONNRESET)	\
	R(CLOSED,		closed,			ECONNABORTED)	\
	R(ADMIN_DISCONNECT,	admin_disconnect,	ECONNABORTED)	\
	R(ADMIN_RECONNECT,	admin_reconnect,	ECONNABORTED)	\
	R(ADMIN_REMOVE,		admin_remove,		ECONNABORTED)	\
	R(PEER_DISCONNECT,	peer_disconnect,	ECONNRESET)	\
	R(HEARTBEAT_TIMEOUT,	heartbeat_timeout,	ETIMEDOUT)	\
	R(LINK_DOWN,		link_down,		ENETDOWN)	\
	R(RETRY_EXCEEDED,	retry_exceeded,		ECONNABORTED)	\
	R(COMPLETION_ERROR,	completion_error,	ECONNABORTED)	\
	R(QP_ERROR,		qp_error,		ECONNABORTED)	\
	R(POST_FAILED,		post_failed,		ECONNABORTED)	\
	R(PROTOCOL_ERROR,	protocol_error,		ECONNRESET)	\
	R(DEVICE_REMOVAL,	device_removal,		ENODEV)		\
	R(ADDRESS_CHANGE,	address_change,		ECONNRESET)	\
	R(UNREACHABLE,		unreachable,		EHOSTUNREACH)	\
	R(NO_LISTENER,		no_listener,		ECONNRESET)	\
	R(REJECTED,		rejected,		ECONNRESET)	\
	R(CONNECT_TIMEOUT,	connect_timeout,	ETIMEDOUT)	\
	R(CONNECT_ERROR,	connect_error,		ECONNRESET)	\
	R(INTERRUPTED,		interrupted,		ERESTARTSYS)	\
	R(NO_RESOURCES,		no_resources,		ENOMEM)		\
	R(BAD_CONNECT,		bad_connect,		ECONNRESET)	\
	R(UNKNOWN_SESSION,	unknown_session,	ENXIO)		\
	R(DUPLICATE_PATH,	duplicate_path,		EEXIST)		\
	R(STALE_ATTEMPT,	stale_attempt,		ECONNRESET)	\
	R(TOO_MANY_PATHS,	too_many_paths,		ECONNRESET)	\
	R(BAD_NAME,		bad_name,		ECONNRESET)	\
	R(NAME_IN_USE,		name_in_use,		ECONNRESET)	\
	R(USER_REFUSED,		user_refused,		ECONNRESET)	\
	R(PROTOCOL_MISMATCH,	protocol_mismatch,	EPROTONOSUPPORT) \
	R(PARAMETER_MISMATCH,	parameter_mismatch,	ECONNRESET)	\
	R(REPLACED,		replaced,		ECONNRESET)	\
	R(SUPERSEDED,		superseded,		ECONNRESET)	\
	R(SESSION_LOST,		session_lost,		ECONNABORTED)	\
	R(UNRESPONSIVE,		unresponsive,		ETIMEDOUT)	\
	R(EVICTED,		evicted,		ECONNRESET)	\
	R(SERVER_CLOSED,	server_closed,		EACCES)		\
	R(ADDRESS_NOT_ALLOWED,	address_not_allowed,	EACCES)		\
	R(NAME_NOT_ALLOWED,	name_not_allowed,	EACCES)		\
	R(AUTH_REQUIRED,	auth_required,		EACCES)		\
	R(AUTH_UNSUPPORTED,	auth_unsupported,	EACCES)		\
	R(UNKNOWN_KEY,		unknown_key,		EACCES)		\
	R(WRONG_KEY,		wrong_key,		EACCES)		\
	R(REPLAYED_PROOF,	replayed_proof,		EACCES)		\
	R(DOWNGRADE,		downgrade,		EACCES)		\
	R(WRONG_IDENTITY,	wrong_identity,		EACCES)		\
	R(TOO_MANY_SESSIONS,	too_many_sessions,	ECONNRESET)	\
	R(TOO_MANY_CONNECTIONS,	too_many_connections,	ECONNRESET)	\
	R(TOO_MANY_HANDSHAKES,	too_many_handshakes,	ECONNRESET)	\
	R(HANDSHAKE_TIMEOUT,	handshake_timeout,	ETIMEDOUT)	\
	R(MEMORY_LIMIT,		memory_limit,		ENOMEM)		\
	R(NOT_CONFIGURED,	not_configured,		EACCES)		\
	R(REVOKED,		revoked,		EACCES)		\
	R(DRAINED,		drained,		EHOSTDOWN)

#define RTRS_REASON_ID(id, name, err) RTRS_REASON_##id,
enum rtrs_reason {
	RTRS_REASONS(RTRS_REASON_ID)
	RTRS_NR_REASONS
};

/* How far a path had come. */
enum rtrs_step {
	RTRS_STEP_CONNECT,
	RTRS_STEP_RESOLVE,
	RTRS_STEP_HANDSHAKE,
	RTRS_STEP_UP,
};

/**
 * struct rtrs_drop - one drop or refusal
 * @time: when, in seconds since the epoch
 * @reason: why
 * @code: the reason behind that, such as the peer's, which we may not know; or @reason
 * @by_peer: the peer has decided it
 * @side: names who has
 * @step: how far the path had come
 * @err: the negative errno
 * @detail: in words; text from a peer only once it is checked or escaped
 */
struct rtrs_drop {
	time64_t time;
	enum rtrs_reason reason;
	u8 code;
	bool by_peer;
	const char *side;
	enum rtrs_step step;
	int err;
	char detail[96];
};

/* A drop on the caller's stack, with the reason's own errno. */
#define rtrs_because(reason, detail) rtrs_drop_init(&(struct rtrs_drop){}, reason, 0, detail)

static inline bool rtrs_drop_is_peers_drain(const struct rtrs_drop *drop)
{
	return drop->reason == RTRS_REASON_DRAINED && drop->by_peer;
}

struct rtrs_drop_counts {
	atomic_t of[RTRS_NR_REASONS];
};

const char *rtrs_reason_name(unsigned int reason);
int rtrs_reason_errno(enum rtrs_reason reason);
struct rtrs_drop *rtrs_drop_init(struct rtrs_drop *drop, enum rtrs_reason reason, int err,
				 const char *detail);
__printf(4, 0)
void rtrs_drop_vinit(struct rtrs_drop *drop, enum rtrs_reason reason, int err, const char *fmt,
		     va_list args);
__printf(3, 4)
bool rtrs_refuse(struct rtrs_drop *why, enum rtrs_reason reason, const char *fmt, ...);
void rtrs_drop_log(const struct rtrs_drop *drop, const struct rtrs_ident *who, const char *what);
int rtrs_drop_print(const struct rtrs_drop *drop, char *buf, size_t size);
ssize_t rtrs_drop_counts_show(const struct rtrs_drop_counts *counts, char *page);

#endif /* RTRS_CORE_DIAG_REASON_H */
