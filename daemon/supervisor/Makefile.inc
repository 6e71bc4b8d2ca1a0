# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	%D%/child.c %D%/child.h \
	%D%/cluster/client.c %D%/cluster/client.h \
	%D%/cluster/cluster.c %D%/cluster/cluster.h \
	%D%/cluster/connection.c %D%/cluster/connection.h \
	%D%/cluster/coordinator.c %D%/cluster/coordinator.h \
	%D%/cluster/dial.c %D%/cluster/dial.h \
	%D%/cluster/findings.c %D%/cluster/findings.h \
	%D%/cluster/listener.c %D%/cluster/listener.h \
	%D%/cluster/placement.c %D%/cluster/placement.h \
	%D%/cluster/proof.c %D%/cluster/proof.h \
	%D%/cluster/ranks.c %D%/cluster/ranks.h \
	%D%/cluster/rounds.c %D%/cluster/rounds.h \
	%D%/cluster/task_runner.c %D%/cluster/task_runner.h \
	%D%/discovery.c %D%/discovery.h \
	%D%/engine.c %D%/engine.h \
	%D%/exit_watch.c %D%/exit_watch.h \
	%D%/journal.c %D%/journal.h \
	%D%/lines.c %D%/lines.h \
	%D%/listen.c %D%/listen.h \
	%D%/listeners.c %D%/listeners.h \
	%D%/log_reader.c %D%/log_reader.h \
	%D%/log_writer.c %D%/log_writer.h \
	%D%/loop.c %D%/loop.h \
	%D%/once/daemon_holds.c %D%/once/daemon_holds.h \
	%D%/once/once.c %D%/once/once.h \
	%D%/once/output.c %D%/once/output.h \
	%D%/port_workers.c %D%/port_workers.h \
	%D%/publisher.c %D%/publisher.h \
	%D%/reload.c %D%/reload.h \
	%D%/sensor_workers.c %D%/sensor_workers.h \
	%D%/service.c %D%/service.h \
	%D%/spawn.c %D%/spawn.h \
	%D%/worker_arguments.c %D%/worker_arguments.h \
	%D%/worker_lock.c %D%/worker_lock.h
