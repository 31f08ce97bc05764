#!/usr/bin/env bash
# A bundle's bin/autocast: starts the program, with NVIDIA's libraries in reach if it has the CUDA plug-in.
set -euo pipefail
# shellcheck source=scripts/locate.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../scripts/locate.sh"

program=$root/libexec/autocast
path=$(cuda_library_path)
if [[ -n $path ]]; then export LD_LIBRARY_PATH=$path; fi
export UDUNITS2_XML_PATH=$root/share/udunits/udunits2.xml
tables=$root/share/eccodes/definitions
if [[ -d $tables ]]; then export ECCODES_DEFINITION_PATH=${ECCODES_DEFINITION_PATH:-$tables}; fi
exec "$program" "$@"
