# Polls what a container uses, and kills the command that passes a limit. It first prints the limit's name.
# local/guest/watchdog.rs does the same, and says more. This uses only Debian's perl-base.
use strict;

my ($max_memory, $max_processes, $max_disk) = ($ARGV[0] << 20, $ARGV[1], $ARGV[2] << 20);
my ($POLL, $SLACK) = (0.05, 16 << 20);
# `kill -1` must reach this container's processes alone.
getppid == 1 or die "The container shares its processes with the host.\n";
$| = 1;

sub slurp { open my $file, '<', $_[0] or return ''; local $/; <$file> // '' }
sub total { my $sum = 0; $sum += $_ for @_; $sum }
sub pause { select undef, undef, undef, $_[0] }
sub names { opendir my $folder, $_[0] or return; grep { !/^\.\.?\z/ } readdir $folder }
sub pids { grep { /^\d+\z/ && $_ != 1 && $_ != $$ } names '/proc' }
sub stat_of { split ' ', slurp("/proc/$_[0]/stat") =~ s/.*\) //sr }

sub threads { (stat_of $_[0])[17] }
sub resident { slurp("/proc/$_[0]/status") =~ /^VmRSS:\s*(\d+)/m ? $1 << 10 : 0 }
sub own_memory { 1024 * total slurp("/proc/$_[0]/smaps_rollup") =~ /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)/mg }
sub written { total slurp("/proc/$_[0]/io") =~ /^write_bytes: (\d+)/m }
sub kernel_kills { total map { slurp("/sys/fs/cgroup/$_") =~ /^oom_kill (\d+)/m } 'memory.events', 'memory/memory.oom_control' }

# Sorts by age: a process group comes before any command.
sub job {
    my ($command) = slurp("/proc/$_[0]/environ") =~ /(?:^|\0)PULLWRIGHT_COMMAND=(\d+)/;
    defined $command ? $command : -1 / ((stat_of $_[0])[2] || 1);
}

sub enforce {
    my ($limit, $weight) = @_;
    kill 'STOP', -1;
    my (%members, %weights);
    for my $pid (pids) {
        my $job = job $pid;
        push @{ $members{$job} }, $pid;
        $weights{$job} += $weight->($pid);
    }
    my ($heaviest) = sort { $weights{$b} <=> $weights{$a} or $b <=> $a } keys %weights;
    my @killed = @{ $members{$heaviest} // [] };
    print "$limit\n" if @killed;
    # So that the host hears of the limit before it hears of the exit.
    pause $POLL;
    kill 'KILL', @killed;
    kill 'CONT', -1;
    for (1 .. 200) { grep { -e "/proc/$_" } @killed or last; pause $POLL }
}

my $kills = kernel_kills;
sub check_processes {
    my @pids = pids;
    if (@pids > $max_processes || total(map { threads $_ } @pids) > $max_processes) {
        enforce 'processes', \&threads;
    } elsif (total(map { resident $_ } @pids) > $max_memory && total(map { own_memory $_ } @pids) > $max_memory) {
        enforce 'memory', \&own_memory;
    }
    my $before = $kills;
    print "memory\n" if ($kills = kernel_kills) > $before;
}

# The disk that the user's files take, wherever the image lets it write. Processes are checked on the way.
sub files_bytes {
    my ($bytes, $count, %seen);
    my $add = sub { $bytes += 512 * $_[12] if $_[4] == $< && ($_[3] == 1 || !$seen{"@_[0, 1]"}++) };
    my @paths = map {"/$_"} grep { !/^(proc|sys|dev)\z/ } names '/';
    while (defined(my $path = pop @paths)) {
        my @about = lstat $path or next;
        push @paths, map {"$path/$_"} names $path if -d _;
        $add->(@about);
        check_processes unless ++$count % 5000;
    }
    for my $pid (pids) {
        for (names "/proc/$pid/fd") { my @about = stat "/proc/$pid/fd/$_"; $add->(@about) if @about && !$about[3] }
    }
    $bytes;
}

# Perl has no call for it, so a fork is the price. Where none can be had, the last answer stands.
my $free;
sub free_bytes { `stat -f -c '%a %S' /workspace` =~ /(\d+) (\d+)/ ? $1 * $2 : $free }

$free = free_bytes;
my $reserve = $free / 4 < 512 << 20 ? $free / 4 : 512 << 20;
my ($used, $allowed, $lost) = (0, $max_disk, 0);
while (1) {
    for (1 .. 4) { pause $POLL; check_processes }
    (my $free_before, $free) = ($free, free_bytes);
    $lost += $free_before - $free if $free < $free_before;
    my $is_nearly_full = $free < $reserve;
    my $has_gained = $allowed > $max_disk && $free > $free_before + $SLACK;
    next if $lost <= ($is_nearly_full ? $SLACK : $allowed - $used) && !$has_gained;

    (my $used_before, $used) = ($used, files_bytes);
    if ($used > $allowed || $is_nearly_full && $used - $used_before > $lost / 2) {
        my $limit = $used > $allowed ? 'disk' : 'full';
        my $has_writer = total(map { written $_ } pids()) > ($used - $used_before) / 4;
        $has_writer ||= do { pause 4 * $POLL; files_bytes() > $used + $SLACK };
        if ($has_writer) { enforce $limit, \&written } else { print "$limit\n" }
        ($used, $free) = (files_bytes, free_bytes);
    }
    ($allowed, $lost) = ($used > $max_disk ? $used + $SLACK : $max_disk, 0);
}
