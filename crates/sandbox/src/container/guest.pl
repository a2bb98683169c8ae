# Follows channels.pl. As process 1 it cannot be killed from inside, and has to reap orphans.
use POSIX qw(WNOHANG _exit);

# The first channel of each process that has not ended.
my %running;
pipe my $woken, my $wake or die "$!\n";
unblock $_ for $woken, $wake;
$SIG{CHLD} = sub { local $!; syswrite $wake, '.' };

sub finish {
    my ($id, $code) = @_;
    post 'D', $id, $_ for chr $code, '';
}

sub run {
    my ($id, @command) = @_;
    my ($pid, @ours, @theirs);
    $pid = fork if pipe($theirs[0], $ours[0]) && pipe($ours[1], $theirs[1]) && pipe($ours[2], $theirs[2]);
    if (!defined $pid) {
        post 'D', $id + 2, "$command[0]: $!\n";
        post 'D', $id + $_, '' for 1, 2;
        post 'X', $id;
        return finish $id, 127;
    }
    # On both sides, so that the group exists before either needs it.
    setpgrp $pid, $pid;
    if (!$pid) {
        $SIG{PIPE} = 'DEFAULT';
        POSIX::dup2 fileno $theirs[$_], $_ for 0 .. 2;
        exec { $command[0] } @command or syswrite STDERR, "$command[0]: $!\n";
        _exit 127;
    }
    $running{$pid} = $id;
    sink $id, $ours[0];
    source $id + $_, $ours[$_] for 1, 2;
}

sub reap {
    sysread $woken, my $signals, 4096;
    while ((my $pid = waitpid -1, WNOHANG) > 0) {
        my $id = delete $running{$pid} or next;
        my $code = $? & 127 ? 128 + ($? & 127) : $? >> 8;
        # Its last words go before its exit code.
        pull $id + $_ for 1, 2;
        finish $id, $code;
    }
    return $woken;
}

serve \&reap, sub {
    my ($kind, $id, $body) = @_;
    return run $id, split /\0/, $body, -1 if $kind eq 'S';
    # Output is still read, so that a server in the background can go on writing.
    $sources{$id}{unwanted} = 1 if $sources{$id};
    kill 'KILL', -$_ for grep { $running{$_} == $id } keys %running;
};
