# Reads GCC's call graphs, then the output of `size`. Fails unless the library is within its limits.
#
# The stack is that of the deepest chain of calls. A routine of libgcc counts as `runtime` bytes,
# and a callback as none. Recursion and frames of a variable size are errors.

function quoted(key,    rest) {
    rest = substr($0, index($0, key ": \"") + length(key) + 3)
    return substr(rest, 1, index(rest, "\"") - 1)
}

function depth(name,    i, deepest, own) {
    if (name ~ /^__aeabi/) return runtime
    if (name == "__indirect_call") return 0
    if (!(name in frame) || entered[name]++) {
        print "no bound on the stack of " name
        exit 1
    }
    for (i = 1; i <= calls[name]; i++)
        if ((own = depth(callee[name, i])) > deepest) deepest = own
    entered[name] = 0
    return frame[name] + deepest
}

/^node:/ && match($0, /[0-9]+ bytes \(static\)/) { frame[quoted("title")] = substr($0, RSTART) + 0 }
/^edge:/ { from = quoted("sourcename"); callee[from, ++calls[from]] = quoted("targetname") }
/\.elf$/ { flash = $1 + $2; state = $2 + $3 }

END {
    for (name in frame) if ((own = depth(name)) > stack) stack = own
    printf "flash: %d bytes\nRAM: %d bytes, of which state %d and stack %d\n",
        flash, state + stack, state, stack
    exit !(flash > 0 && flash < 16000 && stack > 0 && state + stack < 1000)
}
