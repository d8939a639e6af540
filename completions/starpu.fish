# Print an optspec for argparse to handle cmd's options that are independent of any subcommand.
function __fish_starpu_global_optspecs
    string join \n d/device= api= starpu-build= opencl-on-cpus opencl-only-on-cpus icd= timeout= config= color= q/quiet verbose v/version h/help
end

function __fish_starpu_needs_command
    # Figure out if the current invocation already has a command.
    set -l cmd (commandline -opc)
    set -e cmd[1]
    argparse -s (__fish_starpu_global_optspecs) -- $cmd 2>/dev/null
    or return
    if set -q argv[1]
        # Also print the command, so this can be used to figure out what it is.
        echo $argv[1]
        return 1
    end
    return 0
end

function __fish_starpu_using_subcommand
    set -l cmd (__fish_starpu_needs_command)
    test -z "$cmd"
    and return 1
    contains -- $cmd[1] $argv
end

complete -c starpu -n "__fish_starpu_needs_command" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_needs_command" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_needs_command" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_needs_command" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_needs_command" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_needs_command" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_needs_command" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_needs_command" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_needs_command" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_needs_command" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_needs_command" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_needs_command" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_needs_command" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "machine-display" -d 'Show what can compute here, and why a device is missing'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "calibrate-bus" -d 'Measure what moving data costs, and write StarPU\'s sampling files'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "predict" -d 'Say what moving some amount of data costs on each link'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "run-kernel" -d 'Build and run OpenCL kernels with no host code, and judge them'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "doctor" -d 'Say why a device is missing or slow, and how to fix it'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "burn-in" -d 'Load every card, check all that it computes, and accept or reject the node'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "compare" -d 'Compare hosts\' calibrations, and name the odd ones'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "completions" -d 'Print a shell\'s completion script'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "man" -d 'Write the man pages into a folder'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "schema" -d 'Print the JSON Schema of a command\'s --format json'
complete -c starpu -n "__fish_starpu_needs_command" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
classic\t'The text of StarPU 1.4\'s starpu_machine_display'
html\t'One page that needs no network'
gres\t'Lines for Slurm\'s gres.conf'
numactl\t'A command for each GPU that binds a program to its cores, memory and network card'"
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s w -l worker -d 'Show only this kind of worker' -r -f -a "CPU\t''
CUDA\t''
OpenCL\t''
FPGA\t''
MPI_MS\t''
TCPIP_MS\t''
HIP\t''"
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s f -l force -d 'Calibrate again'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l no-calibrate -d 'Only read the stored calibration'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s i -l info -d 'Print only the paths of StarPU\'s files'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s c -l count -d 'Count the workers instead of naming them'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s n -l notopology -d 'Stop after the workers'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand machine-display" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
csv\t'A row for each point of each curve'
classic\t'Nothing, as StarPU\'s starpu_calibrate_bus prints'"
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l plot -d 'Draw the curves in an SVG file' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l starpu-version -d 'Whose files to write on a machine with several NUMA nodes' -r -f -a "1.3\t''
1.4\t''"
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l forget -d 'Drop a card that was taken out on purpose from the record, by PCI address, UUID or name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l quick -d 'Measure only what StarPU\'s files need'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l thorough -d 'Measure every size on every link, up to 256 MiB, and run all devices at once'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l overwrite -d 'Replace figures that would be lost: StarPU\'s own, or an idle card\'s with a busy one\'s'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand calibrate-bus" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l clear-costs -d 'Clear the costs of this codelet, or of all, so that they are learned again' -r
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
csv\t''"
complete -c starpu -n "__fish_starpu_using_subcommand predict" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l costs -d 'List how long codelets take here, as the task runtime has learned under dmda'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand predict" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
junit\t''"
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s k -l kernel -d 'Run only this kernel (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l global -d 'Work-items in each dimension, like 1024 or 64x64, or from arguments and macros, like N/4xM' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l local -d 'The work-group\'s size' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s a -l arg -d 'Set an argument: NAME=VALUES, NAME[COUNT]=VALUES, NAME[COUNT], NAME.FIELD=VALUES or NAME:TYPE; a COUNT is like 100, M*K or 640x480 (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s e -l expect -d 'What a buffer must hold afterwards (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l save -d 'Save a buffer afterwards, as .npy, .csv or raw bytes (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l against -d 'Expect the outputs that this kernel gives for the same inputs, matched by name' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l against-global -d 'The reference\'s own work-items, if they are not inferred rightly' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l against-local -d 'The reference\'s own work-group' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l sweep -d 'Try each value of a macro, a scalar, local or global, and rank the combinations; at most 1000 (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l scratch -d 'A buffer whose contents mean nothing afterwards, and are not compared (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l abs-tol -d 'Let expected values differ by this much' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l rel-tol -d 'Let expected values differ by this share of themselves' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l ulp -d 'Let expected values differ by this many units in the last place' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l seed -d 'The seed of random inputs' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s D -d 'Define a macro (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s I -d 'Look for headers in this folder too (repeatable)' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l prelude -d 'Compile this file before each of the others (repeatable)' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l build-options -d 'More options for the compiler' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l build-timeout -d 'How long the driver may take to compile' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l require -d 'What every caller keeps to, like \'n % 4 == 0\' or \'get_num_groups(0) == 1\'; guesses and probes then do too (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l allow -d 'Accept findings of this kind, which are still shown (repeatable)' -r -f -a "uninitialised\t''
division-by-zero\t''
unsigned-wrap\t''
wrong-stride\t''
missing-guard\t''
wrong-count\t''
off-by-one\t''
out-of-bounds\t''
misaligned\t''
ignored-offset\t''
narrow-index\t''
divergent-barrier\t''
race\t''
crash\t''"
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l repeat -d 'Time this many more runs, and show their spread' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s j -l jobs -d 'Run this many files at a time' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l trace -d 'Write a trace that Perfetto opens' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l variants-differ -d 'Let the variants of a sweep give different outputs'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l strict -d 'Fail on warnings, such as suspicions and output that was not compared'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l quick -d 'Launch each case once, and do not try to break the kernel'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l no-oclgrind -d 'Keep probes off Oclgrind, even where it is installed'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l init -d 'Write a manifest of what was inferred beside each file'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l bless -d 'Record the outputs in the manifest as the expected ones'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l force -d 'With --bless, record NaN and the outputs of a failed run too'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l check-memory -d 'Run on Oclgrind, which finds stray reads, local overflows and races'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l debug -d 'Run in this process on a CPU device, unoptimised, for gdb and valgrind'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand run-kernel" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
prometheus\t'For node_exporter\'s text file collector'"
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l expect-devices -d 'Fail unless at least this many devices are in use and work' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l min-bandwidth -d 'Fail unless each device\'s pinned copies reach this rate both ways, like 20GB/s' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l ignore -d 'Let the findings with this code pass, like xid-109 (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l require -d 'Fail if the check with this code is unchecked, or gives a warning (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l deadline -d 'How long the whole check may take; by default five times --timeout, or 50s' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l strict -d 'Fail on warnings'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l whole-node -d 'Examine every GPU, whatever CUDA_VISIBLE_DEVICES and its kin say, as a health check should'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l passive -d 'Open no context and copy nothing, so that it can run beside jobs'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand doctor" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
prometheus\t'For node_exporter\'s text file collector'
html\t'One page with curves, serial numbers and versions'"
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l duration -d 'How long the whole run takes, like 10min or 2h' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l expect-devices -d 'Fail unless there are at least this many devices' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l ignore -d 'Let the findings with this code pass, like xid-109 (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l require -d 'Fail if the check with this code is unchecked, or gives a warning (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l quick -d 'Make the shortest useful run, of 8 s'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand burn-in" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l format -d 'How to print the result' -r -f -a "table\t''
json\t''
csv\t'A row for each link of each host'
html\t'One page that needs no network'"
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l baseline -d 'Set each host against its figures in this file or folder' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l threshold -d 'The least slowdown to report; by default 10%, and more for figures that vary more' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l expect-hosts -d 'Report each of these hosts that has no calibration, like \'gpu[01-50]\' (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l max-age -d 'Report each host whose figures are older than this, like 36h or 7d' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l expect-devices -d 'Report each host that has fewer GPUs than this' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand compare" -s h -l help -d 'Print help (see more with \'--help\')'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand completions" -s h -l help -d 'Print help'
complete -c starpu -n "__fish_starpu_using_subcommand man" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand man" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand man" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand man" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand man" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand man" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand man" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand man" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand man" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand man" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand man" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand man" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand man" -s h -l help -d 'Print help'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -s d -l device -d 'Use only this device: an index, or part of a name (repeatable)' -r
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l api -d 'Use only this device API (repeatable) [STARPU_API]' -r -f -a "opencl\t''
cuda\t''"
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l starpu-build -d 'The StarPU to write files for: its installation\'s path, or a list like cpu, cuda or cuda,opencl,max-cuda=4,max-numa=2 [STARPU_BUILD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l icd -d 'Load a driver that is installed but not registered (repeatable) [STARPU_ICD]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l timeout -d 'How long a driver or kernel may go without answering; 10s by default [STARPU_TIMEOUT]' -r
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l config -d 'Read settings from this file instead of ~/.config/starpu/config.toml [STARPU_CONFIG]' -r -F
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l color -d 'When to use colour' -r -f -a "auto\t''
always\t''
never\t''"
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l opencl-on-cpus -d 'Also use OpenCL devices that are CPUs [STARPU_OPENCL_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l opencl-only-on-cpus -d 'Use only OpenCL devices that are CPUs [STARPU_OPENCL_ONLY_ON_CPUS]'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -s q -l quiet -d 'Print no progress and no notes [STARPU_SILENT]'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -l verbose -d 'Show everything'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -s v -l version -d 'Print the version'
complete -c starpu -n "__fish_starpu_using_subcommand schema" -s h -l help -d 'Print help'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "machine-display" -d 'Show what can compute here, and why a device is missing'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "calibrate-bus" -d 'Measure what moving data costs, and write StarPU\'s sampling files'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "predict" -d 'Say what moving some amount of data costs on each link'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "run-kernel" -d 'Build and run OpenCL kernels with no host code, and judge them'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "doctor" -d 'Say why a device is missing or slow, and how to fix it'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "burn-in" -d 'Load every card, check all that it computes, and accept or reject the node'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "compare" -d 'Compare hosts\' calibrations, and name the odd ones'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "completions" -d 'Print a shell\'s completion script'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "man" -d 'Write the man pages into a folder'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "schema" -d 'Print the JSON Schema of a command\'s --format json'
complete -c starpu -n "__fish_starpu_using_subcommand help; and not __fish_seen_subcommand_from machine-display calibrate-bus predict run-kernel doctor burn-in compare completions man schema help" -f -a "help" -d 'Print this message or the help of the given subcommand(s)'
