# Included by the top-level Makefile.am.

libsupervisor_a_SOURCES += \
	%D%/admission/acceptance.c %D%/admission/acceptance.h \
	%D%/admission/command.c %D%/admission/command.h \
	%D%/admission/drill.c %D%/admission/drill.h \
	%D%/admission/preflight.c %D%/admission/preflight.h \
	%D%/admission/validation.c %D%/admission/validation.h \
	%D%/health/card_faults.c %D%/health/card_faults.h \
	%D%/health/corrected_errors.c %D%/health/corrected_errors.h \
	%D%/health/driver_start.c %D%/health/driver_start.h \
	%D%/health/fabric.c %D%/health/fabric.h \
	%D%/health/job_errors.c %D%/health/job_errors.h \
	%D%/health/kernel_fault.c %D%/health/kernel_fault.h \
	%D%/health/kernel_log.c %D%/health/kernel_log.h \
	%D%/health/links.c %D%/health/links.h \
	%D%/health/minimum.c %D%/health/minimum.h \
	%D%/health/mismatch.c %D%/health/mismatch.h \
	%D%/health/pcie.c %D%/health/pcie.h \
	%D%/health/ports/changes.c %D%/health/ports/changes.h \
	%D%/health/ports/log.c %D%/health/ports/log.h \
	%D%/health/ports/ports.c %D%/health/ports/ports.h \
	%D%/health/ports/record.c %D%/health/ports/record.h \
	%D%/health/ports/siblings.c %D%/health/ports/siblings.h \
	%D%/health/recovery.c %D%/health/recovery.h \
	%D%/health/recurrence.c %D%/health/recurrence.h \
	%D%/health/runtime.c %D%/health/runtime.h \
	%D%/health/shared_fault.c %D%/health/shared_fault.h \
	%D%/health/silence.c %D%/health/silence.h \
	%D%/health/speed.c %D%/health/speed.h \
	%D%/health/telemetry.c %D%/health/telemetry.h \
	%D%/health/throttle.c %D%/health/throttle.h \
	%D%/health/verdict.c %D%/health/verdict.h \
	%D%/health/wear.c %D%/health/wear.h \
	%D%/inventory/backend_choice.c %D%/inventory/backend_choice.h \
	%D%/inventory/card_match.c %D%/inventory/card_match.h \
	%D%/inventory/grant.c %D%/inventory/grant.h \
	%D%/inventory/identity.c %D%/inventory/identity.h \
	%D%/inventory/inventory.c %D%/inventory/inventory.h \
	%D%/inventory/join.c %D%/inventory/join.h \
	%D%/inventory/mig.c %D%/inventory/mig.h \
	%D%/inventory/presence.c %D%/inventory/presence.h \
	%D%/inventory/reconfigure.c %D%/inventory/reconfigure.h \
	%D%/inventory/relocation.c %D%/inventory/relocation.h \
	%D%/schedule/after_job.c %D%/schedule/after_job.h \
	%D%/schedule/availability.c %D%/schedule/availability.h \
	%D%/schedule/hold.c %D%/schedule/hold.h \
	%D%/schedule/job_verdict.c %D%/schedule/job_verdict.h \
	%D%/schedule/multi_device.c %D%/schedule/multi_device.h \
	%D%/schedule/plan.c %D%/schedule/plan.h \
	%D%/schedule/reading_plan.c %D%/schedule/reading_plan.h \
	%D%/schedule/runs.c %D%/schedule/runs.h \
	%D%/schedule/schedule.c %D%/schedule/schedule.h \
	%D%/schedule/unchecked.c %D%/schedule/unchecked.h \
	%D%/schedule/upkeep.c %D%/schedule/upkeep.h \
	%D%/schedule/variant.c %D%/schedule/variant.h \
	%D%/schedule/window.c %D%/schedule/window.h \
	%D%/schedule/workloads.c %D%/schedule/workloads.h \
	%D%/state/announce.c %D%/state/announce.h \
	%D%/state/baseline.c %D%/state/baseline.h \
	%D%/state/component.c %D%/state/component.h \
	%D%/state/decision.c %D%/state/decision.h \
	%D%/state/device.c %D%/state/device.h \
	%D%/state/device_set.c %D%/state/device_set.h \
	%D%/state/fault.c %D%/state/fault.h \
	%D%/state/flaps.c %D%/state/flaps.h \
	%D%/state/kernel_line.c %D%/state/kernel_line.h \
	%D%/state/kernel_rules/amdgpu.c \
	%D%/state/kernel_rules/intel.c \
	%D%/state/kernel_rules/mlx5.c \
	%D%/state/kernel_rules/nvidia.c \
	%D%/state/kernel_rules/pattern.c %D%/state/kernel_rules/pattern.h \
	%D%/state/kernel_rules/pci.c \
	%D%/state/kernel_rules/rule.h \
	%D%/state/kernel_rules/xid.c \
	%D%/state/node.c %D%/state/node.h \
	%D%/state/norms.h \
	%D%/state/policy.h \
	%D%/state/port.c %D%/state/port.h \
	%D%/state/run_request.c %D%/state/run_request.h \
	%D%/state/selector.c %D%/state/selector.h \
	%D%/state/temperature_history.c %D%/state/temperature_history.h \
	%D%/state/warning.c %D%/state/warning.h \
	%D%/state/work.h \
	%D%/state/workload.c %D%/state/workload.h
