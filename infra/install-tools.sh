#!/bin/sh
# Installs what `make test-infra` runs into the directory given. Deploying needs none of it.
set -eu

prefix=${1:?usage: install-tools.sh ABSOLUTE_DIRECTORY}
aws=6.46.0

if ! command -v micromamba >/dev/null; then
    echo "make test-infra installs pinned OpenTofu, Terraform and tflint with micromamba, which is not on PATH." >&2
    echo "Install micromamba and run this again. To deploy, your own terraform or tofu is enough." >&2
    exit 1
fi

micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    opentofu=1.11.5 terraform=1.15.5 terraform-provider-aws=$aws tflint=0.62.1

# The two tools look for the same provider under different directory names.
# OpenTofu follows a link only at the last level.
provider=hashicorp/aws/$aws
mkdir -p "$prefix/plugins/registry.opentofu.org/$provider"
ln -sf "$prefix/plugins/registry.terraform.io/$provider"/* "$prefix/plugins/registry.opentofu.org/$provider/"
