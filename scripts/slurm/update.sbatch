#!/bin/bash
# Apply the files in INBOX to a store. The store skips those that it has had, so a missed night is
# made up for and a repeated one does no harm. Submit it each night, from cron for example:
#
#   0 2 * * * cd /project/logs && sbatch update.sbatch STORE INBOX --replace [OPTION]...
#
# With --replace, a file that has changed is a correction. If each night's file has the same name,
# give --append instead. A file that can't be applied is set aside, and the job then ends with status 3.
#
#SBATCH --job-name=parspade-update
#SBATCH --output=parspade-%j.log
#SBATCH --open-mode=append
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --dependency=singleton
set -euo pipefail

usage="Usage: sbatch update.sbatch STORE INBOX"
store=${1:?$usage}
inbox=${2:?$usage}
shift 2
[[ -d $inbox ]] || { echo "$inbox is not a folder." >&2; exit 1; }

# Hidden files are left out: deliver a file under such a name, and rename it once it is whole.
exec parspade update --keep-going "$@" -- "$store" "$inbox"
