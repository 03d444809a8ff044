// SPDX-License-Identifier: GPL-2.0
/* The doctor's rules for what a side needs to start: its modules and its configuration. */
#include <unistd.h>

#include "config/applied.h"
#include "config/apply.h"
#include "kernel/installed.h"
#include "patient.h"

/* Whether the side has taken up its configuration, or has none. */
bool is_started(const struct survey *survey, const struct side *side)
{
	return applied_exists(side) ||
	       !config_next(survey_wanted(survey, side),
			    side == CLIENT ? SECTION_DISK : SECTION_SERVER, NULL);
}

/* Built into a kernel's tree, or loaded by hand, the modules are nobody's to rebuild. */
static void examine_modules(const struct patient *patient)
{
	struct names lacking;

	if (!kernels_installed_for())
		return;
	if (side_loaded(patient->side) && !file_exists(patient->side->parameters, "protocol"))
		diagnose(patient, "other_modules", "the loaded rtrs-%s is not the installed one",
			 patient->side->name);
	lacking = kernels_lacking(patient->side);
	if (lacking.count)
		diagnose(patient, "no_modules", "Linux %s has no rnbd-%s for these modules",
			 lacking.of[lacking.count - 1], patient->side->name);
	names_free(&lacking);
}

/* One file serves both sides, so its fault is told only once. Only root can read secrets. */
static void examine_file(const struct patient *patient)
{
	const struct finding *finding;
	struct config config;
	char *complaint;

	for_each_finding(finding, patient->findings)
		if (streq(finding->cause->name, "bad_config"))
			return;
	complaint = survey_read_file(&config, geteuid() ? NULL : apply_check_secrets);
	if (complaint)
		diagnose(patient, "bad_config", "%s", complaint);
	free(complaint);
	config_free(&config);
}

void examine_setup(const struct patient *patient)
{
	bool started = is_started(patient->survey, patient->side);

	if (!started)
		diagnose(patient, "not_started", "rtrs.conf has not been applied to the %s",
			 patient->side->name);
	if (!started || side_loaded(patient->side))
		examine_modules(patient);
	if (!started || side_loaded(patient->side) || !side_loaded(SERVER))
		examine_file(patient);
}
