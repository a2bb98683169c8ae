# The sandbox's half of channels.rs, which describes the frames. It uses only Debian's perl-base.
use strict;
use Fcntl;

my ($CHUNK, $WINDOW) = (65536, 4);
# By channel: what is read for the host, and what is written for it.
my (%sources, %sinks);
# The frames move off the standard descriptors, where a stray write would spoil them.
open my $from_host, '<&', \*STDIN or die "$!\n";
open my $to_host, '>&', \*STDOUT or die "$!\n";
open STDIN, '<', '/dev/null';
open STDOUT, '>', '/dev/null';
my ($inbox, $outbox) = ('', '+');
$SIG{PIPE} = 'IGNORE';

sub unblock { binmode $_[0]; fcntl $_[0], F_SETFL, O_NONBLOCK; $_[0] }
sub post { $outbox .= pack 'a N N/a*', @_ }
sub source { $sources{$_[0]} = { file => unblock($_[1]), credit => $WINDOW } }
sub sink { $sinks{$_[0]} = { file => unblock($_[1]), chunks => [] } }

sub pull {
    my ($id) = @_;
    my $source = $sources{$id} or return;
    my $size = sysread $source->{file}, my $chunk, $CHUNK;
    return if !defined $size && ($!{EAGAIN} || $!{EINTR});
    delete $sources{$id} unless $size;
    return if $source->{unwanted};
    $source->{credit}--;
    post 'D', $id, $chunk;
}

sub push_out {
    my ($id) = @_;
    my ($file, $chunks) = @{ $sinks{$id} }{qw(file chunks)};
    if ($chunks->[0] eq '') {
        shutdown $file, 1;
        delete $sinks{$id};
    } elsif (my $size = syswrite $file, $chunks->[0]) {
        substr $chunks->[0], 0, $size, '';
        if ($chunks->[0] eq '') { shift @$chunks; post 'A', $id }
    } elsif (!$!{EAGAIN} && !$!{EINTR}) {
        delete $sinks{$id};
        post 'X', $id;
    }
}

# Runs until the host leaves. Each round calls $tick, which may return one more file to wake up for.
# $handle gets the frames that are not about data.
sub serve {
    my ($tick, $handle) = @_;
    unblock $_ for $from_host, $to_host;
    while (1) {
        my ($readable, $writable, @wake) = ('', '', $tick->());
        my @reading = grep { $sources{$_}{credit} > 0 || $sources{$_}{unwanted} } keys %sources;
        my @writing = grep { @{ $sinks{$_}{chunks} } } keys %sinks;
        vec($readable, fileno $_, 1) = 1 for $from_host, @wake, map { $_->{file} } @sources{@reading};
        vec($writable, fileno $_, 1) = 1 for $outbox eq '' ? () : $to_host, map { $_->{file} } @sinks{@writing};
        # Perl can miss a signal that comes just before it waits, so the wait has an end.
        next if select($readable, $writable, undef, 0.5) < 1;

        pull $_ for grep { vec $readable, fileno $sources{$_}{file}, 1 } @reading;
        push_out $_ for grep { vec $writable, fileno $sinks{$_}{file}, 1 } @writing;
        substr $outbox, 0, syswrite($to_host, $outbox), '' if $outbox ne '';
        next unless vec $readable, fileno $from_host, 1;
        sysread $from_host, $inbox, $CHUNK, length $inbox or exit;
        while (length $inbox >= 9) {
            my ($kind, $id, $size) = unpack 'a N N', $inbox;
            last if length $inbox < 9 + $size;
            my $body = substr substr($inbox, 0, 9 + $size, ''), 9;
            if ($kind eq 'D') { push @{ $sinks{$id}{chunks} }, $body if $sinks{$id} }
            elsif ($kind eq 'A') { $sources{$id}{credit}++ if $sources{$id} }
            else { $handle->($kind, $id, $body) }
        }
    }
}
