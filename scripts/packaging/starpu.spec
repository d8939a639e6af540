# Packs the files that scripts/release has laid out. RHEL 8's rpm must be able to read the result.
%global _binary_payload w9.gzdio
%global _build_name_fmt %%{NAME}-%%{VERSION}-%%{RELEASE}.%%{ARCH}.rpm
%global _build_id_links none
%global __os_install_post %{nil}

Name: starpu
Version: %{starpu_version}
Release: 1
Summary: Show, measure and test the GPUs of a node
License: MIT
Suggests: ocl-icd

%description
An independent implementation of StarPU's tools, not Inria's StarPU.

%install
cp -a "%{starpu_tree}/usr" "%{buildroot}"

%files
/usr/bin/starpu
/usr/share/bash-completion/completions/starpu
/usr/share/zsh/site-functions/_starpu
/usr/share/fish/vendor_completions.d/starpu.fish
/usr/share/man/man1/starpu*
/usr/share/doc/starpu
