# Build from the archive of "make dist": rpmbuild -tb gpuwatchd-VERSION.tar.gz
# "--with hsa" needs ROCm's headers. Without it, AMD GPUs are described from sysfs alone.
%bcond_with hsa

Name:           gpuwatchd
Version:        0.1.0
Release:        1%{?dist}
Summary:        GPU health daemon that checks every bit of a matrix product
License:        MIT
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gawk
BuildRequires:  gcc
BuildRequires:  libunistring-devel
BuildRequires:  make
BuildRequires:  opencl-headers
BuildRequires:  pkgconfig(OpenCL)
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(inih)
BuildRequires:  pkgconfig(jansson)
BuildRequires:  pkgconfig(libcurl)
BuildRequires:  pkgconfig(libmicrohttpd)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(smartcols)
BuildRequires:  pkgconfig(sqlite3)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  systemd-rpm-macros
%if %{with hsa}
BuildRequires:  rocm-runtime-devel
%endif
Requires(post): systemd
Requires(preun): systemd
Requires(postun): systemd
Suggests:       fio
Suggests:       perftest

%description
gpuwatchd runs matrix multiplications on each GPU, checks the output exactly,
measures the speed, and watches sensors and the kernel log. It serves its
verdicts as JSON and Prometheus metrics, and tells a scheduler whether a job
may start.

It needs the OpenCL driver of the GPUs' vendor.

%prep
%autosetup

%build
%configure --docdir=%{_docdir}/%{name} --with-systemdsystemunitdir=%{_unitdir} \
    %{?with_hsa:--with-hsa}%{!?with_hsa:--without-hsa}
%make_build

%install
%make_install

%post
# No packaged file belongs to the user, so it need not exist sooner.
systemd-sysusers %{name}.conf
%systemd_post %{name}.service %{name}.socket

%preun
%systemd_preun %{name}.socket %{name}.service

%postun
%systemd_postun_with_restart %{name}.service

%files
%license %{_docdir}/%{name}/LICENSE
%dir %{_docdir}/%{name}
%doc %{_docdir}/%{name}/README.md
%doc %{_docdir}/%{name}/CHANGELOG.md
%doc %{_docdir}/%{name}/%{name}.conf
%doc %{_docdir}/%{name}/docs
%config(noreplace) %{_sysconfdir}/%{name}.conf
%{_bindir}/gpuwatchctl
%{_bindir}/gpuwatchd
%{_datadir}/%{name}
%{_datadir}/bash-completion/completions/gpuwatchctl
%{_datadir}/bash-completion/completions/gpuwatchd
%{_libexecdir}/%{name}
%{_mandir}/man1/gpuwatchctl.1*
%{_mandir}/man5/gpuwatchd.conf.5*
%{_mandir}/man8/gpuwatchd.8*
%{_sysusersdir}/%{name}.conf
%{_unitdir}/%{name}*

%changelog
* Fri Dec 25 2026 Gpuwatchd maintainers <maintainers@users.noreply.gpuwatchd.example> - 0.1.0-1
- First release.
