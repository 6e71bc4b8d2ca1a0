# Included by the top-level Makefile.am: installs the settings, and what other programs read.

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = etc/bash-completion/gpuwatchctl etc/bash-completion/gpuwatchd
dist_pkgdata_DATA = etc/minimums.conf
slurmdir = $(pkgdatadir)/slurm
dist_slurm_SCRIPTS = etc/slurm/gpuwatch-hook etc/slurm/acceptance.sbatch etc/slurm/cluster-test.sbatch
dist_slurm_DATA = etc/slurm/gpuwatch.conf
commandsdir = $(pkgdatadir)/commands
dist_commands_DATA = etc/commands/dcgmi.conf etc/commands/rvs.conf etc/commands/vllm.conf
prometheusdir = $(pkgdatadir)/prometheus
dist_prometheus_DATA = etc/prometheus/alertmanager.yml etc/prometheus/prometheus.yml \
	etc/prometheus/gpuwatchd-alerts.yml etc/prometheus/gpuwatchd-records.yml \
	etc/prometheus/gpuwatchd-targets.yml etc/prometheus/gpuwatchd-tests.yml
grafanadir = $(pkgdatadir)/grafana
dist_grafana_DATA = etc/grafana/fleet.json etc/grafana/node.json
EXTRA_DIST += etc/kubernetes

# An operator's settings are never overwritten, and are removed only if they were never edited.
INSTALLED_CONFIG = $(DESTDIR)$(sysconfdir)/gpuwatchd.conf

install-data-local:
	$(MKDIR_P) "$(DESTDIR)$(sysconfdir)"
	test -e "$(INSTALLED_CONFIG)" || $(INSTALL_DATA) $(srcdir)/etc/gpuwatchd.conf "$(INSTALLED_CONFIG)"
	cd $(srcdir)/etc && find kubernetes -type f \
		-exec install -D -m 644 {} "$(DESTDIR)$(pkgdatadir)/{}" \;

uninstall-local:
	rm -rf "$(DESTDIR)$(pkgdatadir)/kubernetes"
	if cmp -s $(srcdir)/etc/gpuwatchd.conf "$(INSTALLED_CONFIG)"; then rm "$(INSTALLED_CONFIG)"; fi
