# Code generated from schemas/weft/v1 by "make generate". DO NOT EDIT.
# ruff: noqa
# fmt: off
"""The messages of Weft's protocol."""

import builtins as _b
from collections.abc import Iterable as _Iterable, Mapping as _Mapping

from google.protobuf.internal import containers as _c
from google.protobuf.internal.enum_type_wrapper import _EnumTypeWrapper
from google.protobuf.message import Message as _Message
from google.protobuf.timestamp_pb2 import Timestamp as _Timestamp

class Error(_Message):
    """Error says why a request failed. It is field 1 of every reply."""
    Code: _EnumTypeWrapper[_b.int]
    INTERNAL: _b.int
    """A fault in Weft itself."""
    INVALID: _b.int
    """The request is malformed, or a field has a value that is not allowed."""
    NOT_FOUND: _b.int
    """The request names something that does not exist."""
    FORBIDDEN: _b.int
    """The caller may not do this."""
    STALE: _b.int
    """The attempt, incarnation or cursor has been superseded."""
    CONFLICT: _b.int
    """The request contradicts the present state."""
    LIMIT: _b.int
    """The request passes a stated limit."""
    UNAVAILABLE: _b.int
    """The cluster could not answer in time. The request may have been applied."""
    code: _b.int
    """The kind of failure."""
    message: _b.str
    """The cause and, where there is one, the fix, for people."""
    field: _b.str
    """The path of the field at fault, such as asks[2].count. Empty if there is none."""
    retry: _b.bool
    """Whether the same request may succeed later."""
    def __init__(self, *, code: _b.int | None = ..., message: _b.str | None = ..., field: _b.str | None = ..., retry: _b.bool | None = ...) -> None: ...

class Reply(_Message):
    """Reply is the reply to a request that returns nothing. Every other reply extends it."""
    error: Error
    """Set if the request failed."""
    def __init__(self, *, error: Error | None = ...) -> None: ...

class Resources(_Message):
    """Resources is the size of a container or a node, or a sum of sizes."""
    memory_mib: _b.int
    """Memory, in MiB."""
    vcores: _b.float
    """Processor cores, in steps of 0.001."""
    others: _c.ScalarMap[_b.str, _b.int]
    """Counted resources that nodes declare, such as gpu."""
    def __init__(self, *, memory_mib: _b.int | None = ..., vcores: _b.float | None = ..., others: _Mapping[_b.str, _b.int] | None = ...) -> None: ...

class AppState(_Message):
    """AppState wraps its enum, as the next ones do, so that JSON shows YARN's bare words."""
    Value: _EnumTypeWrapper[_b.int]
    UNSPECIFIED: _b.int
    """Not known."""
    ACCEPTED: _b.int
    """Stored, and waiting for a master to register."""
    RUNNING: _b.int
    """Its master has registered."""
    FINISHED: _b.int
    """Its master finished it. The final status is the master's verdict."""
    FAILED: _b.int
    """It ran out of attempts."""
    KILLED: _b.int
    """A user killed it."""
    def __init__(self) -> None: ...

class AttemptState(_Message):
    """AttemptState is where one attempt of an application stands."""
    Value: _EnumTypeWrapper[_b.int]
    UNSPECIFIED: _b.int
    """Not known."""
    SCHEDULED: _b.int
    """Waiting for room for its master."""
    LAUNCHED: _b.int
    """Its master has been started, and has not registered."""
    FAILED: _b.int
    """Its master died, went silent or was failed by a user."""
    RUNNING: _b.int
    """Its master has registered."""
    FINISHING: _b.int
    """Its master has called finish, and is still alive."""
    FINISHED: _b.int
    """Its master called finish, and is gone."""
    KILLED: _b.int
    """Its application was killed."""
    def __init__(self) -> None: ...

class FinalStatus(_Message):
    """FinalStatus is the verdict on an application or an attempt."""
    Value: _EnumTypeWrapper[_b.int]
    UNDEFINED: _b.int
    """There is no verdict yet."""
    SUCCEEDED: _b.int
    """The work was done."""
    FAILED: _b.int
    """The work failed."""
    KILLED: _b.int
    """The work was called off."""
    ENDED: _b.int
    """The work stopped, with no judgement."""
    def __init__(self) -> None: ...

class NodeState(_Message):
    """NodeState is where a node stands."""
    Value: _EnumTypeWrapper[_b.int]
    UNSPECIFIED: _b.int
    """Not known."""
    RUNNING: _b.int
    """It takes containers."""
    UNHEALTHY: _b.int
    """It takes none, since its disk is full, its health script fails or it fails every launch. Those it has go on."""
    DECOMMISSIONED: _b.int
    """It is drained, and empty."""
    LOST: _b.int
    """It went silent."""
    DECOMMISSIONING: _b.int
    """It is drained, and still has containers."""
    SHUTDOWN: _b.int
    """Its manager was stopped."""
    def __init__(self) -> None: ...

class Locality(_Message):
    """Locality says how near to the hosts and racks of its ask a container was placed."""
    Value: _EnumTypeWrapper[_b.int]
    NONE: _b.int
    """The ask named no place."""
    NODE: _b.int
    """On a named host."""
    RACK: _b.int
    """In a named rack, or that of a named host."""
    ANY: _b.int
    """Elsewhere."""
    def __init__(self) -> None: ...

class CredentialsRequest(_Message):
    """CredentialsRequest asks for the JWT of a master, whose private key stays with the caller. A user may ask for the current attempt of any of their own applications, except a batch. The first attempt exists as soon as submit has replied."""
    attempt_id: _b.str
    """The attempt that the master will act for."""
    public_key: _b.str
    """The public half of a NATS user key."""
    def __init__(self, *, attempt_id: _b.str | None = ..., public_key: _b.str | None = ...) -> None: ...

class CredentialsReply(_Message):
    """CredentialsReply answers a CredentialsRequest."""
    error: Error
    """Set if the request failed."""
    jwt: _b.str
    """A NATS user JWT that may act for this attempt only."""
    def __init__(self, *, error: Error | None = ..., jwt: _b.str | None = ...) -> None: ...

class LocalityWait(_Message):
    """LocalityWait is how long an ask passes up room that is not beside its data."""
    node_ms: _b.int
    """How long it takes only its hosts. By default its queue's, and for root 4 s."""
    rack_ms: _b.int
    """How long after that it takes only their racks and its own. By default its queue's, and for root 1 s."""
    def __init__(self, *, node_ms: _b.int | None = ..., rack_ms: _b.int | None = ...) -> None: ...

class Dependency(_Message):
    """Dependency is an application that another waits for. It must have been submitted, so there can be no cycle. If it is a rerun, it stands for its own tasks and for those that it inherits: see Batch.rerun_of."""
    Kind: _EnumTypeWrapper[_b.int]
    UNSPECIFIED: _b.int
    """Not a kind."""
    SUCCEEDED: _b.int
    """It has ended with the final status SUCCEEDED. If it ends in any other way, the application that waits fails."""
    ENDED: _b.int
    """It has ended, in any way."""
    EACH: _b.int
    """Between batches with the same indexes: each task waits for the task with its index to succeed, and is skipped if that does not."""
    application_id: _b.str
    """The application that is waited for."""
    kind: _b.int
    """What is waited for."""
    def __init__(self, *, application_id: _b.str | None = ..., kind: _b.int | None = ...) -> None: ...

class Launch(_Message):
    """Launch says how to start a container's process."""
    command: _c.RepeatedScalarFieldContainer[_b.str]
    """The program and its arguments. No shell sees them. A program with no slash in its name is looked up in the PATH that the container gets."""
    env: _c.ScalarMap[_b.str, _b.str]
    """Variables, on top of the node's PATH. Those that Weft sets take precedence."""
    files: _c.RepeatedCompositeFieldContainer[File]
    """Uploaded files, to be put in the container's own folder."""
    cwd: _b.str
    """An absolute path to run in. By default, the container's own folder."""
    node_binary: _b.bool
    """Run the node's own weft binary, with all of command as its arguments."""
    timeout_ms: _b.int
    """Stop it when it has run for this long. By default, never."""
    image: _b.str
    """Run it in this Docker image, on a node that allows that."""
    outputs: _c.RepeatedScalarFieldContainer[_b.str]
    """Patterns of the files in its folder that are kept when it ends. It fails if it leaves nothing for one with no wildcards."""
    keep_stdout: _b.bool
    """Its standard output is data, and not a log: it is stored whole before its end is reported, or it fails."""
    app_folder: _b.bool
    """Give it its application's folder on the node, as WEFT_APP_DIR. That outlasts containers, attempts and restarts of the node's manager, and is removed when the application ends. Until then a drain waits for the node, and the master gets node_changed for it. The folder is not synced to disk, and is not for a container with an image."""
    port: _b.bool
    """Give it a TCP port that is free on its node, as WEFT_PORT. No other container gets that port while it runs."""
    attached: _b.bool
    """Its process starts when its user attaches a stream to it, which must be within 2 minutes. Its input and output are that stream's, and are not stored. A batch does not replace such a task if it is lost or preempted. In a batch's gang only the first member is attached. An attached container succeeds only once its client has acknowledged the exit."""
    requeue: _b.bool
    """It may ask to be run again, by making the file that WEFT_REQUEUE_FILE names before it ends. It then ends with -113, and is replaced as one that was preempted is. WEFT_RESTART_COUNT says how often its task has been replaced."""
    def __init__(self, *, command: _Iterable[_b.str] | None = ..., env: _Mapping[_b.str, _b.str] | None = ..., files: _Iterable[File] | None = ..., cwd: _b.str | None = ..., node_binary: _b.bool | None = ..., timeout_ms: _b.int | None = ..., image: _b.str | None = ..., outputs: _Iterable[_b.str] | None = ..., keep_stdout: _b.bool | None = ..., app_folder: _b.bool | None = ..., port: _b.bool | None = ..., attached: _b.bool | None = ..., requeue: _b.bool | None = ...) -> None: ...

class Instance(_Message):
    """Instance is what sets one container of an ask apart from the others."""
    command: _c.RepeatedScalarFieldContainer[_b.str]
    """If not empty, it replaces the command of the ask's launch."""
    env: _c.ScalarMap[_b.str, _b.str]
    """Variables, on top of those of the ask's launch."""
    cwd: _b.str
    """If not empty, it replaces the cwd of the ask's launch."""
    outputs: _c.RepeatedScalarFieldContainer[_b.str]
    """If not empty, they replace the outputs of the ask's launch, which must have some."""
    def __init__(self, *, command: _Iterable[_b.str] | None = ..., env: _Mapping[_b.str, _b.str] | None = ..., cwd: _b.str | None = ..., outputs: _Iterable[_b.str] | None = ...) -> None: ...

class File(_Message):
    """File names content that the application's user has uploaded, or that the node can read."""
    name: _b.str
    """Its path in the container's folder: relative, and with no \"..\"."""
    sha256: _b.str
    """The SHA-256 of the content, in lower-case hexadecimal."""
    size: _b.int
    """The length of the content, in bytes."""
    executable: _b.bool
    """Whether it may be run. Of a source that is an archive or a folder, whether all the files in it may."""
    archive: _b.bool
    """Whether it is a tar, tar.gz or zip file, to be unpacked into a folder of this name."""
    source: _b.str
    """The URL of a file or a folder, in place of an upload. The node reads file:// with the container's rights, and hdfs:// as the application's user. A batch's master gives weft:inputs, which stands for the batch's inputs_from."""
    modified_at: _Timestamp
    """The time of its last change, which its copy gets. By default, that of the source, or else when the copy is made."""
    pattern: _b.str
    """For an archive with a source: a regular expression, in RE2's syntax. Only the entries whose whole name matches are unpacked, and the archive itself is put beside them, under the name that its source has."""
    source_modified_at: _Timestamp
    """The container fails unless this is the time of its source's last change, to the millisecond."""
    read_only: _b.bool
    """The container does not write to it, so the node may give many containers one copy, which none can change."""
    def __init__(self, *, name: _b.str | None = ..., sha256: _b.str | None = ..., size: _b.int | None = ..., executable: _b.bool | None = ..., archive: _b.bool | None = ..., source: _b.str | None = ..., modified_at: _Timestamp | None = ..., pattern: _b.str | None = ..., source_modified_at: _Timestamp | None = ..., read_only: _b.bool | None = ...) -> None: ...

class Batch(_Message):
    """Batch is an application that needs no master of its own: the cluster runs each of its tasks until that succeeds or has no retry left. A task's standard output is data, as with keep_stdout, and it has its index in WEFT_TASK_INDEX. A container runs the task at place (ask_id - 1) / (retries + 1) + ask_index of the list, and the remainder of that division is its try, from 0. In a gang the place is ask_index."""
    launch: Launch
    """What every task starts with. Nothing in it is a placeholder. Its command may be empty if each task has one."""
    template: Instance
    """What sets each task apart. In its strings {#} is the task's index, {1}, {2} and so on are its args, {} is its line, and {{ and }} are the braces themselves. A cwd that turns out relative starts from that of launch."""
    resources: Resources
    """The size of each task. Memory or vcores of 0 stand for the queue's default."""
    count: _b.int
    """How many tasks there are. It may be left out if they are in tasks."""
    tasks: _c.RepeatedCompositeFieldContainer[Task]
    """The tasks, if they differ by more than their index: up to 10,000, of 256 KiB together."""
    task_file: File
    """In place of tasks, an upload of any length: count + 1 offsets in the file, each of 8 bytes and big-endian, and between each two of those a Task, in protobuf or JSON. Only the first 10,000 tasks, or 16 MiB of commands, are checked at the submission. A later task that is wrong fails the batch when its turn comes."""
    arg_names: _c.RepeatedScalarFieldContainer[_b.str]
    """Names for the tasks' args, in order. They are only kept, for whoever reads the batch back."""
    retries: _b.int
    """How often a task that fails is run again."""
    fail_fast: _b.bool
    """The first task to fail with no retry left ends the batch."""
    max_running: _b.int
    """How many tasks may have a container at once. 0 is any number."""
    partition: _b.str
    """The partition to run in. By default, that of nodes with none, or else a shared one."""
    attributes: _c.ScalarMap[_b.str, _b.str]
    """Attributes that a node must have."""
    wait: _b.bool
    """If no node could hold a task, wait for one that can, and do not fail."""
    gang: _b.bool
    """All tasks start together, and are retried together."""
    local_nodes: _c.RepeatedScalarFieldContainer[_b.str]
    """For a gang: nodes that are one machine. If all members are on these, each entry of WEFT_GANG_HOSTS is localhost."""
    mpi: _b.bool
    """The tasks are the ranks of one MPI job, of the Open MPI or MPICH that is in their PATH. It needs gang, and no image."""
    inputs_from: _c.RepeatedScalarFieldContainer[_b.str]
    """Batches whose results each task finds in its folder. Each must be among the submission's dependencies. If that is of the kind EACH, the results of the task with the same index are in in/. Otherwise those of every task that succeeded are in in/INDEX/. They are kept until this batch has ended."""
    rerun_of: _b.str
    """A batch, live or ended, of which this one runs some tasks again, or to which it adds some. To whatever depends on this batch, task N is its own task N if it has one, and otherwise task N of that batch, which may be a rerun in turn. A rerun with an EACH dependency is refused if it leaves out a task that ran again upstream, whose results would be stale."""
    no_restart: _b.bool
    """A task that is lost, preempted or drained is not replaced. That counts as its failure."""
    share_memory: _b.bool
    """For a gang: its members on one machine have the same /dev/shm, as they do with mpi."""
    def __init__(self, *, launch: Launch | None = ..., template: Instance | None = ..., resources: Resources | None = ..., count: _b.int | None = ..., tasks: _Iterable[Task] | None = ..., task_file: File | None = ..., arg_names: _Iterable[_b.str] | None = ..., retries: _b.int | None = ..., fail_fast: _b.bool | None = ..., max_running: _b.int | None = ..., partition: _b.str | None = ..., attributes: _Mapping[_b.str, _b.str] | None = ..., wait: _b.bool | None = ..., gang: _b.bool | None = ..., local_nodes: _Iterable[_b.str] | None = ..., mpi: _b.bool | None = ..., inputs_from: _Iterable[_b.str] | None = ..., rerun_of: _b.str | None = ..., no_restart: _b.bool | None = ..., share_memory: _b.bool | None = ...) -> None: ...

class Task(_Message):
    """Task is one task of a batch."""
    index: _b.int
    """Its number, which rises along the list. By default its place in the list, from 0."""
    args: _c.RepeatedScalarFieldContainer[_b.str]
    """They are added to the command of the batch's launch, unless its template has a command."""
    line: _b.str
    """What reports call it. By default its args, with spaces between."""
    files: _c.RepeatedCompositeFieldContainer[File]
    """Files of its own, besides those of the launch. Those that a task_file names must be in the submission's keep too."""
    def __init__(self, *, index: _b.int | None = ..., args: _Iterable[_b.str] | None = ..., line: _b.str | None = ..., files: _Iterable[File] | None = ...) -> None: ...

class Part(_Message):
    """Part is up to 4 MiB of a file that go straight to the cluster's S3 store, in place of a chunk's data. A first request gives its length, and gets a URL. After an HTTP PUT to that, a second gives the key."""
    length: _b.int
    """A multiple of 512 KiB."""
    key: _b.str
    """From the reply to the first request."""
    def __init__(self, *, length: _b.int | None = ..., key: _b.str | None = ...) -> None: ...

class PutReply(_Message):
    """PutReply answers a PutFileRequest or a PutResultRequest."""
    error: Error
    """Set if the request failed."""
    url: _b.str
    """For a part: where to put it, within five minutes. Its room is charged."""
    key: _b.str
    """For a part: its key."""
    direct: _b.bool
    """For the beginning of results: whether the cluster takes parts."""
    wanted: _b.bool
    """For the beginning of results: a live batch takes them as inputs, so the node should keep a copy."""
    def __init__(self, *, error: Error | None = ..., url: _b.str | None = ..., key: _b.str | None = ..., direct: _b.bool | None = ..., wanted: _b.bool | None = ...) -> None: ...

class SignedRange(_Message):
    """SignedRange is a chunk in the cluster's S3 store."""
    url: _b.str
    """For an HTTP GET within five minutes."""
    offset: _b.int
    """Where the chunk starts there, for the header Range."""
    length: _b.int
    """Its length."""
    def __init__(self, *, url: _b.str | None = ..., offset: _b.int | None = ..., length: _b.int | None = ...) -> None: ...

class ListFilesRequest(_Message):
    """ListFilesRequest asks what takes room in the cluster's stores."""
    user: _b.str
    """Only this user's holdings. By default the caller's or, for an admin, everyone's."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    def __init__(self, *, user: _b.str | None = ..., page: _b.str | None = ...) -> None: ...

class ListFilesReply(_Message):
    """ListFilesReply answers a ListFilesRequest. Its sizes are as they are charged, with some bytes more for each stored piece."""
    error: Error
    """Set if the request failed."""
    users: _c.RepeatedCompositeFieldContainer[UserStorage]
    """The caller, and every user who holds anything or has a quota. Only on the first page."""
    holdings: _c.RepeatedCompositeFieldContainer[Holding]
    """Holdings, in the order of their users and ids."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    files_capacity: _b.int
    """The setting storage.files, in bytes."""
    logs_capacity: _b.int
    """The setting storage.logs, in bytes."""
    def __init__(self, *, error: Error | None = ..., users: _Iterable[UserStorage] | None = ..., holdings: _Iterable[Holding] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ..., files_capacity: _b.int | None = ..., logs_capacity: _b.int | None = ...) -> None: ...

class UserStorage(_Message):
    """UserStorage is what one user holds, in bytes."""
    user: _b.str
    """The user."""
    files: _b.int
    """Uploads, results, and standard output that is data."""
    taken: _b.int
    """The part of that which a run has printed, and which is dropped when room is short."""
    logs: _b.int
    """Logs."""
    room: _b.int
    """How much more the user could store now."""
    quota: _b.int
    """What an admin allows the user. 0 is no quota."""
    def __init__(self, *, user: _b.str | None = ..., files: _b.int | None = ..., taken: _b.int | None = ..., logs: _b.int | None = ..., room: _b.int | None = ..., quota: _b.int | None = ...) -> None: ...

class Holding(_Message):
    """Holding is what is stored for an application, or an upload that no application keeps. Its sizes are in bytes."""
    id: _b.str
    """The application's id, or the upload's SHA-256."""
    user: _b.str
    """Its user."""
    uploads: _b.int
    """Uploads. One that several applications keep counts for the newest."""
    results: _b.int
    """Results, and the record of how its containers ended."""
    output: _b.int
    """Standard output that is data."""
    logs: _b.int
    """Logs."""
    used_at: _Timestamp
    """When it was last written or wanted."""
    live: _b.bool
    """Whether a live application needs it, so that it cannot be removed."""
    def __init__(self, *, id: _b.str | None = ..., user: _b.str | None = ..., uploads: _b.int | None = ..., results: _b.int | None = ..., output: _b.int | None = ..., logs: _b.int | None = ..., used_at: _Timestamp | None = ..., live: _b.bool | None = ...) -> None: ...

class RemoveFilesRequest(_Message):
    """RemoveFilesRequest frees room. Exactly one of id, unused and unknown is set."""
    id: _b.str
    """An application that has ended, or the SHA-256 of an upload that none keeps."""
    unused: _b.bool
    """Every upload that no application keeps or needs."""
    unknown: _b.bool
    """For admins: blobs in S3 that are from before the last restore, and that the cluster knows nothing of."""
    user: _b.str
    """Whose uploads are meant. By default the caller's. Only admins may name another user."""
    def __init__(self, *, id: _b.str | None = ..., unused: _b.bool | None = ..., unknown: _b.bool | None = ..., user: _b.str | None = ...) -> None: ...

class RemoveFilesReply(_Message):
    """RemoveFilesReply answers a RemoveFilesRequest."""
    error: Error
    """Set if the request failed."""
    freed: _b.int
    """The bytes that were freed."""
    blobs: _b.int
    """The unknown blobs that were deleted."""
    more: _b.bool
    """Whether there are more of those, for another request."""
    def __init__(self, *, error: Error | None = ..., freed: _b.int | None = ..., blobs: _b.int | None = ..., more: _b.bool | None = ...) -> None: ...

class SetQuotaRequest(_Message):
    """SetQuotaRequest limits a user's uploads, results and standard output together. It is for admins, and removes nothing."""
    user: _b.str
    """The user."""
    bytes: _b.int
    """The limit, in bytes. 0 is none."""
    def __init__(self, *, user: _b.str | None = ..., bytes: _b.int | None = ...) -> None: ...

class RegisterRequest(_Message):
    """RegisterRequest is a master's first call. It may be repeated."""
    rpc_port: _b.int
    """The port of the master's own service, if it has one."""
    tracking_url: _b.str
    """An http or https link to the master's own pages, if it has any."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    def __init__(self, *, rpc_port: _b.int | None = ..., tracking_url: _b.str | None = ..., page: _b.str | None = ...) -> None: ...

class RegisterReply(_Message):
    """RegisterReply hands a master what earlier attempts left."""
    error: Error
    """Set if the request failed."""
    cursor: _b.str
    """The committed cursor. Allocate returns what came after it."""
    checkpoint: _b.bytes
    """What was last committed together with a cursor."""
    max_silence_ms: _b.int
    """The attempt fails if its master sends nothing for this long."""
    files: _c.RepeatedCompositeFieldContainer[File]
    """The files that the master was submitted with, for use in its own launches."""
    seen_asks: _c.RepeatedCompositeFieldContainer[AskRange]
    """Ask ids that are used up. Paged."""
    open_asks: _c.RepeatedCompositeFieldContainer[OpenAsk]
    """Asks that still wait for containers. Paged."""
    containers: _c.RepeatedCompositeFieldContainer[Container]
    """Containers that are live now, other than masters. The granted update of one may still be ahead of the cursor. Paged."""
    more: _b.bool
    """Whether the three lists go on."""
    next_page: _b.str
    """The page to ask for if they do."""
    blacklist: Blacklist
    """The blacklist that earlier attempts left."""
    def __init__(self, *, error: Error | None = ..., cursor: _b.str | None = ..., checkpoint: _b.bytes | None = ..., max_silence_ms: _b.int | None = ..., files: _Iterable[File] | None = ..., seen_asks: _Iterable[AskRange] | None = ..., open_asks: _Iterable[OpenAsk] | None = ..., containers: _Iterable[Container] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ..., blacklist: Blacklist | None = ...) -> None: ...

class AskRange(_Message):
    """AskRange is a run of ask ids."""
    first: _b.int
    """The lowest id."""
    last: _b.int
    """The highest id."""
    def __init__(self, *, first: _b.int | None = ..., last: _b.int | None = ...) -> None: ...

class Ask(_Message):
    """Ask is a request for containers of one size. An ask that is sent again changes nothing. With other content it is refused as CONFLICT, while it still waits or has live containers. An ask for a counted resource that no node has ever had is refused as NOT_FOUND."""
    id: _b.int
    """Chosen by the master: 1 or more, and unique in the application's whole life."""
    count: _b.int
    """How many containers, however many hosts are named."""
    resources: Resources
    """The exact size of each. Memory or vcores of 0 stand for the queue's default."""
    priority: _b.int
    """0 or more. The lowest goes first, and among equals the lowest id. An ask that does not fit does not block later ones."""
    hosts: _c.RepeatedScalarFieldContainer[_b.str]
    """Nodes to prefer, by name."""
    launch: Launch
    """If set, containers start as soon as they are granted. Otherwise the master starts each with AllocateRequest.launches, and one that it never starts expires."""
    instances: _c.RepeatedCompositeFieldContainer[Instance]
    """None, or one for each index of the ask. Needs launch."""
    replace: _b.bool
    """Grant a container again, under the same index, if it is lost, preempted or evicted, or if its launch fails on a node that may be at fault. A task under which nodes keep going down is given up. Nothing else is ever granted twice."""
    partition: _b.str
    """The partition to run in. By default, that of nodes with none, or else a shared one."""
    attributes: _c.ScalarMap[_b.str, _b.str]
    """Attributes that a node must have."""
    tags: _c.RepeatedScalarFieldContainer[_b.str]
    """Tags that its containers carry, for constraints."""
    constraints: _c.RepeatedCompositeFieldContainer[Constraint]
    """What must hold where each container is placed."""
    gang: _b.bool
    """Grant all its containers at once, or none."""
    opportunistic: _b.bool
    """Run in spare room, outside the queue's share, and end first when the room is needed."""
    racks: _c.RepeatedScalarFieldContainer[_b.str]
    """Racks to prefer, besides those of hosts."""
    locality_wait: LocalityWait
    """How long it waits for hosts, and then for racks."""
    strict: _b.int
    """With NODE it never runs but on hosts, and with RACK never outside its racks."""
    timeout_ms: _b.int
    """Each container is stopped when it has run for this long. By default, that is the launch's timeout, or else the queue's."""
    def __init__(self, *, id: _b.int | None = ..., count: _b.int | None = ..., resources: Resources | None = ..., priority: _b.int | None = ..., hosts: _Iterable[_b.str] | None = ..., launch: Launch | None = ..., instances: _Iterable[Instance] | None = ..., replace: _b.bool | None = ..., partition: _b.str | None = ..., attributes: _Mapping[_b.str, _b.str] | None = ..., tags: _Iterable[_b.str] | None = ..., constraints: _Iterable[Constraint] | None = ..., gang: _b.bool | None = ..., opportunistic: _b.bool | None = ..., racks: _Iterable[_b.str] | None = ..., locality_wait: LocalityWait | None = ..., strict: _b.int | None = ..., timeout_ms: _b.int | None = ...) -> None: ...

class OpenAsk(_Message):
    """OpenAsk is an ask that still waits for containers."""
    id: _b.int
    """The ask's id."""
    count: _b.int
    """How many containers it asked for."""
    pending: _b.int
    """How many of them are still to come."""
    resources: Resources
    """The size of each."""
    priority: _b.int
    """The ask's priority."""
    def __init__(self, *, id: _b.int | None = ..., count: _b.int | None = ..., pending: _b.int | None = ..., resources: Resources | None = ..., priority: _b.int | None = ...) -> None: ...

class Container(_Message):
    """Container is room on a node, granted to one ask."""
    id: _b.str
    """The container's id."""
    ask_id: _b.int
    """The ask that it answers."""
    ask_index: _b.int
    """Which of the ask's containers it is, from 0."""
    node: _b.str
    """The name of its node."""
    resources: Resources
    """Its size."""
    priority: _b.int
    """The priority of its ask."""
    locality: _b.int
    """How near it is to the hosts of its ask."""
    launched: _b.bool
    """Whether it has been told what to run."""
    version: _b.int
    """0 at the grant, and one more with each resize."""
    opportunistic: _b.bool
    """Whether it runs in spare room."""
    successor: _b.bool
    """Whether it was granted ahead of need, and heard of only at its start. Its number may then be below that of an earlier update."""
    def __init__(self, *, id: _b.str | None = ..., ask_id: _b.int | None = ..., ask_index: _b.int | None = ..., node: _b.str | None = ..., resources: Resources | None = ..., priority: _b.int | None = ..., locality: _b.int | None = ..., launched: _b.bool | None = ..., version: _b.int | None = ..., opportunistic: _b.bool | None = ..., successor: _b.bool | None = ...) -> None: ...

class ContainerLaunch(_Message):
    """ContainerLaunch starts a container whose ask had no launch."""
    container_id: _b.str
    """The container. One that was launched already, or has ended, is left as it is."""
    launch: Launch
    """What to run."""
    def __init__(self, *, container_id: _b.str | None = ..., launch: Launch | None = ...) -> None: ...

class Commit(_Message):
    """Commit says that updates have been dealt with."""
    cursor: _b.str
    """Updates up to this cursor are dropped. One behind the committed cursor changes nothing."""
    checkpoint: _b.bytes
    """The master's own state at that cursor."""
    serial: _b.int
    """Orders an attempt's commits at one cursor, so that a late one cannot undo a newer one."""
    def __init__(self, *, cursor: _b.str | None = ..., checkpoint: _b.bytes | None = ..., serial: _b.int | None = ...) -> None: ...

class AllocateRequest(_Message):
    """AllocateRequest changes what an application wants, and reads its updates. It is applied whole or not at all, and may be repeated."""
    cursor: _b.str
    """Return updates after this cursor. By default, after the committed one."""
    wait_ms: _b.int
    """With no updates to return, wait this long for one."""
    asks: _c.RepeatedCompositeFieldContainer[Ask]
    """New asks."""
    cancels: _c.RepeatedScalarFieldContainer[_b.int]
    """Ids of asks to withdraw. What they were granted stays granted. Cancelling an unseen id uses it up, so that ask changes nothing if it arrives late."""
    launches: _c.RepeatedCompositeFieldContainer[ContainerLaunch]
    """Containers to start."""
    releases: _c.RepeatedScalarFieldContainer[_b.str]
    """Ids of containers to stop and give back."""
    manual_commit: _b.bool
    """Do not commit cursor, as is done by default."""
    commit: Commit
    """Commit this, and not cursor."""
    skip_updates: _b.bool
    """Return no updates. Set it on requests that are sent while a poll is open, so that the two do not return the same ones."""
    resizes: _c.RepeatedCompositeFieldContainer[Resize]
    """Changes to live containers. Each is answered by a changed or a refused update. A refusal does not fail the request."""
    blacklist: Blacklist
    """If set, it replaces the whole blacklist, unless its serial is below that of the attempt's last one."""
    def __init__(self, *, cursor: _b.str | None = ..., wait_ms: _b.int | None = ..., asks: _Iterable[Ask] | None = ..., cancels: _Iterable[_b.int] | None = ..., launches: _Iterable[ContainerLaunch] | None = ..., releases: _Iterable[_b.str] | None = ..., manual_commit: _b.bool | None = ..., commit: Commit | None = ..., skip_updates: _b.bool | None = ..., resizes: _Iterable[Resize] | None = ..., blacklist: Blacklist | None = ...) -> None: ...

class AllocateReply(_Message):
    """AllocateReply answers an AllocateRequest."""
    error: Error
    """Set if the request failed."""
    cursor: _b.str
    """The cursor after the last of these updates."""
    updates: _c.RepeatedCompositeFieldContainer[Update]
    """What has happened to the application's asks and containers, oldest first."""
    more: _b.bool
    """Whether further updates are waiting."""
    repeated_asks: _c.RepeatedScalarFieldContainer[_b.int]
    """Ids of asks in the request that had been seen before, and changed nothing."""
    headroom: Resources
    """What the application could be granted now on nodes with no partition, by its limits and the free room."""
    partition_headroom: _c.MessageMap[_b.str, Resources]
    """The same for each named partition."""
    def __init__(self, *, error: Error | None = ..., cursor: _b.str | None = ..., updates: _Iterable[Update] | None = ..., more: _b.bool | None = ..., repeated_asks: _Iterable[_b.int] | None = ..., headroom: Resources | None = ..., partition_headroom: _Mapping[_b.str, Resources] | None = ...) -> None: ...

class Update(_Message):
    """Update is one thing that happened. Masters must skip kinds that they do not know."""
    granted: Container
    """A container was granted."""
    completed: Completion
    """A container ended."""
    unplaceable: Unplaceable
    """The cluster as it is could not hold an ask even when empty."""
    changed: Container
    """A container was resized, promoted or demoted."""
    refused: ResizeRefusal
    """A resize was refused."""
    preempting: Preemption
    """A container is about to be preempted. Next comes spared, or completed with -102, which is also the status if the master releases it first."""
    spared: Container
    """A container that was about to be preempted is no longer needed."""
    node_changed: NodeChange
    """A node on which the application has a container or a folder has another state, capacity or attributes."""
    def __init__(self, *, granted: Container | None = ..., completed: Completion | None = ..., unplaceable: Unplaceable | None = ..., changed: Container | None = ..., refused: ResizeRefusal | None = ..., preempting: Preemption | None = ..., spared: Container | None = ..., node_changed: NodeChange | None = ...) -> None: ...

class Completion(_Message):
    """Completion is the end of a container."""
    container: Container
    """The container."""
    exit_status: _b.int
    """The process's exit code, 128 plus a signal, or one of YARN's negative statuses."""
    diagnostics: _b.str
    """Why it ended, if it did not simply exit."""
    replaced: _b.bool
    """Whether its ask will be granted another container with the same index."""
    def __init__(self, *, container: Container | None = ..., exit_status: _b.int | None = ..., diagnostics: _b.str | None = ..., replaced: _b.bool | None = ...) -> None: ...

class Unplaceable(_Message):
    """Unplaceable is a notice about an ask. The ask stays open, in case the cluster grows."""
    ask_id: _b.int
    """The ask."""
    reason: _b.str
    """What is lacking, with numbers."""
    def __init__(self, *, ask_id: _b.int | None = ..., reason: _b.str | None = ...) -> None: ...

class FinishRequest(_Message):
    """FinishRequest ends the application. It may be repeated."""
    final_status: _b.int
    """The master's verdict. Required."""
    diagnostics: _b.str
    """A closing message, for reports and history."""
    def __init__(self, *, final_status: _b.int | None = ..., diagnostics: _b.str | None = ...) -> None: ...

class Constraint(_Message):
    """Constraint bounds how many containers with a tag are already on the node, or in the rack, where one is placed. Affinity is min 1, and anti-affinity is max 0."""
    Scope: _EnumTypeWrapper[_b.int]
    NODE: _b.int
    """The node itself."""
    RACK: _b.int
    """Its rack."""
    tag: _b.str
    """The tag that is counted."""
    scope: _b.int
    """Where it is counted."""
    min: _b.int
    """The fewest. For one of the ask's own tags, no more are needed than there are in all."""
    max: _b.int
    """The most. By default, any number."""
    any_application: _b.bool
    """Count the containers of every application, and not just of this one."""
    def __init__(self, *, tag: _b.str | None = ..., scope: _b.int | None = ..., min: _b.int | None = ..., max: _b.int | None = ..., any_application: _b.bool | None = ...) -> None: ...

class Blacklist(_Message):
    """Blacklist names where the application's containers, other than masters, are not to be placed."""
    hosts: _c.RepeatedScalarFieldContainer[_b.str]
    """Nodes, by name."""
    racks: _c.RepeatedScalarFieldContainer[_b.str]
    """Racks, by name."""
    serial: _b.int
    """Orders an attempt's blacklists, so that a late one cannot undo a newer one."""
    def __init__(self, *, hosts: _Iterable[_b.str] | None = ..., racks: _Iterable[_b.str] | None = ..., serial: _b.int | None = ...) -> None: ...

class Resize(_Message):
    """Resize changes one live container. A decrease or a demotion happens at once, and an increase or a promotion when there is room. One that changes nothing withdraws the one that waits."""
    container_id: _b.str
    """The container."""
    version: _b.int
    """Its version now."""
    resources: Resources
    """Its new size. What this leaves out stays as it is. No resource may grow while another shrinks."""
    opportunistic: _b.bool
    """True demotes it, and false promotes it."""
    def __init__(self, *, container_id: _b.str | None = ..., version: _b.int | None = ..., resources: Resources | None = ..., opportunistic: _b.bool | None = ...) -> None: ...

class ResizeRefusal(_Message):
    """ResizeRefusal says why a resize changed nothing."""
    Reason: _EnumTypeWrapper[_b.int]
    RESOURCE_OUTSIDE_ALLOWED_RANGE: _b.int
    """Its node or its queue could never hold the size, or the change is of no allowed kind."""
    INVALID_CONTAINER_ID: _b.int
    """The container has ended, is stopping, or runs a master."""
    INCORRECT_CONTAINER_VERSION_ERROR: _b.int
    """The version is not the present one."""
    UPDATE_OUTSTANDING_ERROR: _b.int
    """Another resize of it waits, or too many of the application do."""
    container_id: _b.str
    """The container."""
    version: _b.int
    """Its version now, or -1 if it is not live."""
    reason: _b.int
    """The kind of cause."""
    message: _b.str
    """The cause, for people."""
    def __init__(self, *, container_id: _b.str | None = ..., version: _b.int | None = ..., reason: _b.int | None = ..., message: _b.str | None = ...) -> None: ...

class Preemption(_Message):
    """Preemption is the notice before a container is taken back. Releasing it sooner loses nothing."""
    container: Container
    """The container."""
    grace_ms: _b.int
    """How long it had left when the notice was given."""
    reason: _b.str
    """Who needs the room."""
    def __init__(self, *, container: Container | None = ..., grace_ms: _b.int | None = ..., reason: _b.str | None = ...) -> None: ...

class NodeChange(_Message):
    """NodeChange says how a node stands after a change of its state, its capacity or its attributes."""
    node: _b.str
    """Its name."""
    state: _b.int
    """Its state."""
    reason: _b.str
    """Why it takes no containers, if it does not."""
    capacity: Resources
    """What it offers."""
    attributes: _c.ScalarMap[_b.str, _b.str]
    """Its attributes."""
    grace_ms: _b.int
    """If it is drained with a timeout, how long its containers had left."""
    def __init__(self, *, node: _b.str | None = ..., state: _b.int | None = ..., reason: _b.str | None = ..., capacity: Resources | None = ..., attributes: _Mapping[_b.str, _b.str] | None = ..., grace_ms: _b.int | None = ...) -> None: ...

class SubmitRequest(_Message):
    """SubmitRequest creates an application."""
    submission_id: _b.str
    """A UUID that the caller makes. The same user and UUID give the same application."""
    name: _b.str
    """A name for people."""
    type: _b.str
    """A word for the kind of application, such as batch."""
    queue: _b.str
    """The queue to run in. By default, the placement rules choose."""
    priority: _b.int
    """0 or more. Among applications the highest goes first."""
    tags: _c.RepeatedScalarFieldContainer[_b.str]
    """Labels for people and searches."""
    max_attempts: _b.int
    """The application fails when this many attempts have failed. By default 2, and for a batch 10."""
    keep_containers: _b.bool
    """Whether containers outlive a failed attempt. By default they do."""
    master: Master
    """The master that Weft runs. Give exactly one of master, unmanaged and batch."""
    unmanaged: _b.bool
    """The caller runs the master itself, and it gets one attempt."""
    pack: _b.bool
    """Put its containers on as few nodes as can be. By default they are spread."""
    failure_window_ms: _b.int
    """Failures older than this do not count against max_attempts. 0 is for ever."""
    max_lifetime_ms: _b.int
    """It is killed this long after its submission. 0 is no limit but its queue's."""
    start_deadline_ms: _b.int
    """It fails if it has had no container this long after its submission. 0 is no limit."""
    keep: _c.RepeatedCompositeFieldContainer[File]
    """Uploads that are kept while the application lives and for storage.files_age after, and that kept-list lists."""
    application_id: _b.str
    """An id from app-reserve. By default, the application gets the next id. The errors are NOT_FOUND if the id was never reserved, has expired or was reserved before a restore; FORBIDDEN if another user reserved it; and CONFLICT if it was submitted with another submission_id, or this submission_id made another application."""
    attended: _b.bool
    """The caller sends this again until it is answered, and wants nothing to start once it has gone. So a copy that has waited out a stall of the cluster is refused as UNAVAILABLE, and is not applied."""
    withdraw: _b.bool
    """Takes back the submission with this submission_id, and is otherwise the same request. Its application is killed. If it has none yet, one is made that is KILLED from the start, so no copy that arrives later can run. A reply with no application_id says that this is on disk, and waits for the scheduler."""
    batch: Batch
    """Tasks that the cluster runs by itself. The uploads that it names are kept, as those in keep are."""
    begin: Begin
    """Makes it wait for a time, or for other applications. Its max_lifetime_ms and start_deadline_ms then count from when it begins."""
    def __init__(self, *, submission_id: _b.str | None = ..., name: _b.str | None = ..., type: _b.str | None = ..., queue: _b.str | None = ..., priority: _b.int | None = ..., tags: _Iterable[_b.str] | None = ..., max_attempts: _b.int | None = ..., keep_containers: _b.bool | None = ..., master: Master | None = ..., unmanaged: _b.bool | None = ..., pack: _b.bool | None = ..., failure_window_ms: _b.int | None = ..., max_lifetime_ms: _b.int | None = ..., start_deadline_ms: _b.int | None = ..., keep: _Iterable[File] | None = ..., application_id: _b.str | None = ..., attended: _b.bool | None = ..., withdraw: _b.bool | None = ..., batch: Batch | None = ..., begin: Begin | None = ...) -> None: ...

class Begin(_Message):
    """Begin is what an application waits for, with no container and no place under max_apps. It needs at, after or both."""
    at: _Timestamp
    """By the scheduler's clock, and at most 366 days ahead. One that has passed is no wait."""
    submission_id: _b.str
    """In place of the request's own, which is left out. So a service that knows no Begin refuses the request."""
    after: _c.RepeatedCompositeFieldContainer[Dependency]
    """Up to 100 applications, each named once. All must be met."""
    def __init__(self, *, at: _Timestamp | None = ..., submission_id: _b.str | None = ..., after: _Iterable[Dependency] | None = ...) -> None: ...

class Master(_Message):
    """Master describes the container of an application's master."""
    resources: Resources
    """Its size."""
    launch: Launch
    """What it runs."""
    partition: _b.str
    """The partition that it runs in. By default, that of nodes with none."""
    def __init__(self, *, resources: Resources | None = ..., launch: Launch | None = ..., partition: _b.str | None = ...) -> None: ...

class SubmitReply(_Message):
    """SubmitReply answers a SubmitRequest."""
    error: Error
    """Set if the request failed."""
    application_id: _b.str
    """The application's id."""
    def __init__(self, *, error: Error | None = ..., application_id: _b.str | None = ...) -> None: ...

class ReserveAppRequest(_Message):
    """ReserveAppRequest sets an application id aside for an hour, for a submission by the caller. Outages do not count towards the hour. Until the submission, app-show answers NOT_FOUND, and a refused submission leaves the id usable. The application takes its turn by when it was submitted, while app-list goes by id."""
    reservation_id: _b.str
    """A UUID that the caller makes. The same user and UUID give the same id, until it is used or expires."""
    def __init__(self, *, reservation_id: _b.str | None = ...) -> None: ...

class ReserveAppReply(_Message):
    """ReserveAppReply answers a ReserveAppRequest."""
    error: Error
    """Set if the request failed."""
    application_id: _b.str
    """The id, for a SubmitRequest."""
    def __init__(self, *, error: Error | None = ..., application_id: _b.str | None = ...) -> None: ...

class Application(_Message):
    """Application is a report on an application."""
    id: _b.str
    """Its id."""
    name: _b.str
    """Its name."""
    type: _b.str
    """Its type."""
    user: _b.str
    """Who submitted it."""
    queue: _b.str
    """The full name of its queue."""
    priority: _b.int
    """Its priority among applications."""
    effective_priority: _b.int
    """What that counts for against other users. It is less if max_priority bounds it."""
    tags: _c.RepeatedScalarFieldContainer[_b.str]
    """Its tags."""
    state: _b.int
    """Its state. It becomes final only when the last container is gone."""
    final_status: _b.int
    """The verdict. It is set as soon as the end is decided."""
    diagnostics: _b.str
    """Why it ended, or why its last attempt did."""
    submitted_at: _Timestamp
    """When it was accepted."""
    finished_at: _Timestamp
    """When it ended, if it has."""
    running: _b.int
    """How many live containers it has, other than masters."""
    pending: _b.int
    """How many containers its asks still wait for."""
    used: Resources
    """The sum of its guaranteed containers, masters included."""
    attempts: _c.RepeatedCompositeFieldContainer[Attempt]
    """Its latest attempts, oldest first. Not in lists."""
    open_asks: _c.RepeatedCompositeFieldContainer[OpenAsk]
    """The first 1,000 of its open asks, in the order of service. Not in lists."""
    id_ceiling: _b.int
    """No container number is above this. 0 before the first grant and after the end. Not in lists."""
    started_at: _Timestamp
    """When it got its first container, if it has."""
    first_grant_ms: _b.int
    """The time from its master's first ask to the first grant to one, once there has been one."""
    usage: Usage
    """What it has, waits for and has had."""
    headroom: Resources
    """What it could be granted now on nodes with no partition. Not in lists."""
    reservations: _c.RepeatedCompositeFieldContainer[Reservation]
    """The first 1,000 places where room is held for it. Not in lists."""
    blacklist: Blacklist
    """Its blacklist. Not in lists."""
    master_node: _b.str
    """The node of its master's container, while there is one."""
    unmanaged: _b.bool
    """Whether its user runs its master."""
    keep_containers: _b.bool
    """Whether its containers outlive a failed attempt."""
    attempt_id: _b.str
    """Its latest attempt."""
    storage_wait: _b.str
    """Why the cluster cannot take or give its files or output just now, if it cannot. Not in lists."""
    begin_at: _Timestamp
    """The time that it was told to wait for, if any."""
    dependencies: _c.RepeatedCompositeFieldContainer[Dependency]
    """The applications that it was told to wait for."""
    waits_for: _c.RepeatedScalarFieldContainer[_b.str]
    """The ids of those that it, or some of its tasks, may still be waiting for."""
    def __init__(self, *, id: _b.str | None = ..., name: _b.str | None = ..., type: _b.str | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., priority: _b.int | None = ..., effective_priority: _b.int | None = ..., tags: _Iterable[_b.str] | None = ..., state: _b.int | None = ..., final_status: _b.int | None = ..., diagnostics: _b.str | None = ..., submitted_at: _Timestamp | None = ..., finished_at: _Timestamp | None = ..., running: _b.int | None = ..., pending: _b.int | None = ..., used: Resources | None = ..., attempts: _Iterable[Attempt] | None = ..., open_asks: _Iterable[OpenAsk] | None = ..., id_ceiling: _b.int | None = ..., started_at: _Timestamp | None = ..., first_grant_ms: _b.int | None = ..., usage: Usage | None = ..., headroom: Resources | None = ..., reservations: _Iterable[Reservation] | None = ..., blacklist: Blacklist | None = ..., master_node: _b.str | None = ..., unmanaged: _b.bool | None = ..., keep_containers: _b.bool | None = ..., attempt_id: _b.str | None = ..., storage_wait: _b.str | None = ..., begin_at: _Timestamp | None = ..., dependencies: _Iterable[Dependency] | None = ..., waits_for: _Iterable[_b.str] | None = ...) -> None: ...

class Attempt(_Message):
    """Attempt is a report on one attempt of an application."""
    id: _b.str
    """Its id."""
    state: _b.int
    """Its state."""
    master_container_id: _b.str
    """The container of its master, once there is one."""
    node: _b.str
    """The node of that container."""
    tracking_url: _b.str
    """The link that its master registered."""
    diagnostics: _b.str
    """Why it ended."""
    def __init__(self, *, id: _b.str | None = ..., state: _b.int | None = ..., master_container_id: _b.str | None = ..., node: _b.str | None = ..., tracking_url: _b.str | None = ..., diagnostics: _b.str | None = ...) -> None: ...

class ShowAppRequest(_Message):
    """ShowAppRequest asks for one application."""
    application_id: _b.str
    """The application."""
    wait_ms: _b.int
    """If it has not ended, wait this long for it to end."""
    def __init__(self, *, application_id: _b.str | None = ..., wait_ms: _b.int | None = ...) -> None: ...

class ShowAppReply(_Message):
    """ShowAppReply answers a ShowAppRequest."""
    error: Error
    """Set if the request failed."""
    application: Application
    """The report."""
    def __init__(self, *, error: Error | None = ..., application: Application | None = ...) -> None: ...

class ListAppsRequest(_Message):
    """ListAppsRequest asks for the live and the recently ended applications."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    application_ids: _c.RepeatedScalarFieldContainer[_b.str]
    """If there are any, only those of these that are live or recently ended. At most 1,000."""
    def __init__(self, *, page: _b.str | None = ..., application_ids: _Iterable[_b.str] | None = ...) -> None: ...

class ListAppsReply(_Message):
    """ListAppsReply answers a ListAppsRequest."""
    error: Error
    """Set if the request failed."""
    applications: _c.RepeatedCompositeFieldContainer[Application]
    """Applications, in the order of their ids."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    def __init__(self, *, error: Error | None = ..., applications: _Iterable[Application] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ...) -> None: ...

class ListDependentsRequest(_Message):
    """ListDependentsRequest asks for the applications that depend on one, or rerun it, while their files are kept."""
    application_id: _b.str
    """The application."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    def __init__(self, *, application_id: _b.str | None = ..., page: _b.str | None = ...) -> None: ...

class ListDependentsReply(_Message):
    """ListDependentsReply answers a ListDependentsRequest."""
    error: Error
    """Set if the request failed."""
    dependents: _c.RepeatedCompositeFieldContainer[Dependent]
    """Those that name the application themselves, in the order of their ids."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    def __init__(self, *, error: Error | None = ..., dependents: _Iterable[Dependent] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ...) -> None: ...

class Dependent(_Message):
    """Dependent is an application that depends on another, or reruns it."""
    application_id: _b.str
    """Its id."""
    user: _b.str
    """Who submitted it."""
    dependencies: _c.RepeatedCompositeFieldContainer[Dependency]
    """All that it depends on."""
    rerun_of: _b.str
    """The batch that it reruns, if any."""
    def __init__(self, *, application_id: _b.str | None = ..., user: _b.str | None = ..., dependencies: _Iterable[Dependency] | None = ..., rerun_of: _b.str | None = ...) -> None: ...

class KillAppRequest(_Message):
    """KillAppRequest kills an application. One that has ended is left as it is."""
    application_id: _b.str
    """The application."""
    def __init__(self, *, application_id: _b.str | None = ...) -> None: ...

class KillTasksRequest(_Message):
    """KillTasksRequest ends some tasks of a batch that is no gang, and lets the others go on. A task that runs is stopped with -106, one that waits is skipped, and one that has ended is left as it is. None of them is tried again."""
    application_id: _b.str
    """The application."""
    indexes: _c.RepeatedScalarFieldContainer[_b.int]
    """The tasks' indexes: up to 10,000. One that the batch does not have is refused."""
    def __init__(self, *, application_id: _b.str | None = ..., indexes: _Iterable[_b.int] | None = ...) -> None: ...

class FailAttemptRequest(_Message):
    """FailAttemptRequest fails an attempt. One that has ended is left as it is."""
    attempt_id: _b.str
    """The attempt."""
    diagnostics: _b.str
    """Why, for reports and history."""
    def __init__(self, *, attempt_id: _b.str | None = ..., diagnostics: _b.str | None = ...) -> None: ...

class Node(_Message):
    """Node is a report on a node."""
    name: _b.str
    """Its name."""
    rack: _b.str
    """Its rack."""
    state: _b.int
    """Its state."""
    capacity: Resources
    """What it offers."""
    used: Resources
    """The sum of its guaranteed containers."""
    containers: _b.int
    """How many containers it has."""
    partition: _b.str
    """Its partition, or empty."""
    attributes: _c.ScalarMap[_b.str, _b.str]
    """Its attributes."""
    reserved: Resources
    """Room on it that is held for asks."""
    opportunistic: Resources
    """The sum of its opportunistic containers, running or queued."""
    host: _b.str
    """The host name of its machine."""
    reason: _b.str
    """Why it takes no containers, if it is unhealthy or drained."""
    clock_skew_ms: _b.int
    """How far its clock is ahead of the resource tracker's, to a second or two."""
    grace_ms: _b.int
    """If it is drained with a timeout, how long its containers have left."""
    settings: NodeSettings
    """What admins have laid over what it registers with."""
    version: _b.str
    """The version of Weft that its manager is. Empty if that has not said."""
    window: Window
    """The maintenance window that it is in, or else its next, without the lists."""
    drained_by: _b.str
    """The admin who drained it, until it is resumed. A maintenance window does not set this."""
    cooling_down: _b.bool
    """Whether it is cooling down after failed launches, which a resume ends."""
    manager_state: _b.int
    """RUNNING, LOST or SHUTDOWN: the state of its node manager, which a drain hides in state."""
    lost_containers: _b.int
    """If it is LOST or SHUTDOWN, how many containers it had at that moment."""
    def __init__(self, *, name: _b.str | None = ..., rack: _b.str | None = ..., state: _b.int | None = ..., capacity: Resources | None = ..., used: Resources | None = ..., containers: _b.int | None = ..., partition: _b.str | None = ..., attributes: _Mapping[_b.str, _b.str] | None = ..., reserved: Resources | None = ..., opportunistic: Resources | None = ..., host: _b.str | None = ..., reason: _b.str | None = ..., clock_skew_ms: _b.int | None = ..., grace_ms: _b.int | None = ..., settings: NodeSettings | None = ..., version: _b.str | None = ..., window: Window | None = ..., drained_by: _b.str | None = ..., cooling_down: _b.bool | None = ..., manager_state: _b.int | None = ..., lost_containers: _b.int | None = ...) -> None: ...

class NodeSettings(_Message):
    """NodeSettings take the place of what a node registers with. What they leave out stays the node's own."""
    capacity: Resources
    """Its capacity. Memory or vcores of 0 are left out."""
    partition: _b.str
    """Its partition. Empty is none."""
    attributes: _c.ScalarMap[_b.str, _b.str]
    """Attributes that it has."""
    removed_attributes: _c.RepeatedScalarFieldContainer[_b.str]
    """The keys of attributes that it does not have."""
    def __init__(self, *, capacity: Resources | None = ..., partition: _b.str | None = ..., attributes: _Mapping[_b.str, _b.str] | None = ..., removed_attributes: _Iterable[_b.str] | None = ...) -> None: ...

class ShowNodeRequest(_Message):
    """ShowNodeRequest asks for one node."""
    node: _b.str
    """Its name."""
    wait_ms: _b.int
    """While it is DECOMMISSIONING, wait this long for that to end."""
    def __init__(self, *, node: _b.str | None = ..., wait_ms: _b.int | None = ...) -> None: ...

class ShowNodeReply(_Message):
    """ShowNodeReply answers a ShowNodeRequest."""
    error: Error
    """Set if the request failed."""
    node: Node
    """The node."""
    container_ids: _c.RepeatedScalarFieldContainer[_b.str]
    """The ids of its containers."""
    def __init__(self, *, error: Error | None = ..., node: Node | None = ..., container_ids: _Iterable[_b.str] | None = ...) -> None: ...

class DrainNodeRequest(_Message):
    """DrainNodeRequest makes a node take no containers until it is resumed. It is for admins."""
    node: _b.str
    """Its name."""
    timeout_ms: _b.int
    """Containers that are left after this long are ended. Without it, any earlier timeout stands."""
    reason: _b.str
    """Why, for people."""
    window: Window
    """In place of all the others: plans a maintenance window or, if it has a number, gives that one another start or length. To plan one that is there already changes nothing."""
    no_timeout: _b.bool
    """In place of timeout_ms: removes the timeout of an earlier drain, so that the containers may finish."""
    def __init__(self, *, node: _b.str | None = ..., timeout_ms: _b.int | None = ..., reason: _b.str | None = ..., window: Window | None = ..., no_timeout: _b.bool | None = ...) -> None: ...

class DrainNodeReply(_Message):
    """DrainNodeReply answers a DrainNodeRequest."""
    error: Error
    """Set if the request failed."""
    window: Window
    """The window, if the request had one."""
    def __init__(self, *, error: Error | None = ..., window: Window | None = ...) -> None: ...

class Window(_Message):
    """Window is a maintenance window: a time in which some nodes are drained, and that no new work may run into."""
    number: _b.int
    """The cluster gives it, from 1."""
    nodes: _c.RepeatedScalarFieldContainer[_b.str]
    """The names of its nodes."""
    all: _b.bool
    """In place of those: every node, and any that joins later."""
    start: _Timestamp
    """By the scheduler's clock, and at most 366 days ahead."""
    length_ms: _b.int
    """How long it lasts."""
    reason: _b.str
    """Why, for people."""
    timeout_ms: _b.int
    """Containers that are left this long after its start are ended. Without it, only those that were let in ahead of it are."""
    allow_unlimited: _b.bool
    """Containers with no time limit may start until it does. By default they are held back."""
    user: _b.str
    """In reports: who planned it, or last moved it."""
    overrunning: _b.int
    """In reports: how many of its nodes' containers may run into it."""
    overrunning_application_ids: _c.RepeatedScalarFieldContainer[_b.str]
    """In reports: the first 10 applications that have those."""
    def __init__(self, *, number: _b.int | None = ..., nodes: _Iterable[_b.str] | None = ..., all: _b.bool | None = ..., start: _Timestamp | None = ..., length_ms: _b.int | None = ..., reason: _b.str | None = ..., timeout_ms: _b.int | None = ..., allow_unlimited: _b.bool | None = ..., user: _b.str | None = ..., overrunning: _b.int | None = ..., overrunning_application_ids: _Iterable[_b.str] | None = ...) -> None: ...

class ResumeNodeRequest(_Message):
    """ResumeNodeRequest ends a node's drain, and its cool-down after failed launches. It is for admins."""
    node: _b.str
    """Its name."""
    window: _b.int
    """In place of that: the number of a maintenance window to cancel. One that is over is left as it is."""
    def __init__(self, *, node: _b.str | None = ..., window: _b.int | None = ...) -> None: ...

class SetNodeRequest(_Message):
    """SetNodeRequest changes a node's capacity or labels, and ends no container. It is for admins."""
    node: _b.str
    """Its name."""
    settings: NodeSettings
    """They are laid over earlier ones."""
    clear: _b.bool
    """Drop earlier settings first."""
    def __init__(self, *, node: _b.str | None = ..., settings: NodeSettings | None = ..., clear: _b.bool | None = ...) -> None: ...

class ListNodesRequest(_Message):
    """ListNodesRequest asks for every node that has registered."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    windows: _b.bool
    """List the maintenance windows, and no nodes."""
    def __init__(self, *, page: _b.str | None = ..., windows: _b.bool | None = ...) -> None: ...

class ListNodesReply(_Message):
    """ListNodesReply answers a ListNodesRequest."""
    error: Error
    """Set if the request failed."""
    nodes: _c.RepeatedCompositeFieldContainer[Node]
    """Nodes, in the order in which they first registered."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    windows: _c.RepeatedCompositeFieldContainer[Window]
    """If they were asked for, the maintenance windows that are not over, by their start."""
    def __init__(self, *, error: Error | None = ..., nodes: _Iterable[Node] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ..., windows: _Iterable[Window] | None = ...) -> None: ...

class HasFileRequest(_Message):
    """HasFileRequest asks whether the caller has uploaded some content."""
    sha256: _b.str
    """The SHA-256 of the content, in lower-case hexadecimal."""
    size: _b.int
    """Its length, in bytes."""
    def __init__(self, *, sha256: _b.str | None = ..., size: _b.int | None = ...) -> None: ...

class HasFileReply(_Message):
    """HasFileReply answers a HasFileRequest."""
    error: Error
    """Set if the request failed."""
    stored: _b.bool
    """Whether all of it is stored."""
    direct: _b.bool
    """Whether the cluster takes parts."""
    def __init__(self, *, error: Error | None = ..., stored: _b.bool | None = ..., direct: _b.bool | None = ...) -> None: ...

class PutFileRequest(_Message):
    """PutFileRequest uploads one chunk. Several may be in flight, but send the last after the replies to the others. Empty content needs no upload."""
    sha256: _b.str
    """The SHA-256 of the whole content, in lower-case hexadecimal."""
    offset: _b.int
    """Where the chunk starts: a multiple of 512 KiB."""
    data: _b.bytes
    """512 KiB, or less in the last chunk."""
    part: Part
    """In place of data."""
    def __init__(self, *, sha256: _b.str | None = ..., offset: _b.int | None = ..., data: _b.bytes | None = ..., part: Part | None = ...) -> None: ...

class LogChunk(_Message):
    """LogChunk is a piece of a container's output."""
    container_id: _b.str
    """The container."""
    stderr: _b.bool
    """Whether this is standard error, and not standard output."""
    offset: _b.int
    """Where the piece starts in that stream. Pieces may overlap: skip what was read before. A gap is output that was cut."""
    data: _b.bytes
    """The bytes."""
    keep_from: _b.int
    """From a node, if it is not 0: the cluster may drop what the stream has between keep_until and this offset."""
    keep_until: _b.int
    """From a node: the end of the stream's beginning, which stays."""
    whole: _b.bool
    """From a node: the stream is data, and not a log, since its launch has keep_stdout."""
    last: _b.bool
    """The stream ends with this piece, which may have no bytes. Only a stream that is data always says so."""
    def __init__(self, *, container_id: _b.str | None = ..., stderr: _b.bool | None = ..., offset: _b.int | None = ..., data: _b.bytes | None = ..., keep_from: _b.int | None = ..., keep_until: _b.int | None = ..., whole: _b.bool | None = ..., last: _b.bool | None = ...) -> None: ...

class ReadLogRequest(_Message):
    """ReadLogRequest reads stored output. Only the application's user and admins get any. Standard output that is data is stored before its container's end, and its last chunk says last. A log may arrive just after the end. The finish record's output_bytes says how much to wait for, or is -1 if the container was lost with its node."""
    id: _b.str
    """A container, or an application for the output of all its containers."""
    cursor: _b.str
    """Read after this cursor or, with \"tail\", the last page. By default, from the start."""
    wait_ms: _b.int
    """With nothing to return, wait this long for output."""
    taken: _b.bool
    """The application's own user has safely all of its output up to the cursor, which is dropped if that user has no other room."""
    release: _b.bool
    """The application's own user has all of its output, so it may be dropped for anyone's room. Nothing is read."""
    def __init__(self, *, id: _b.str | None = ..., cursor: _b.str | None = ..., wait_ms: _b.int | None = ..., taken: _b.bool | None = ..., release: _b.bool | None = ...) -> None: ...

class ReadLogReply(_Message):
    """ReadLogReply answers a ReadLogRequest."""
    error: Error
    """Set if the request failed."""
    chunks: _c.RepeatedCompositeFieldContainer[LogChunk]
    """Output, in the order in which it was stored."""
    cursor: _b.str
    """The cursor after these chunks."""
    more: _b.bool
    """Whether further chunks are stored."""
    def __init__(self, *, error: Error | None = ..., chunks: _Iterable[LogChunk] | None = ..., cursor: _b.str | None = ..., more: _b.bool | None = ...) -> None: ...

class Usage(_Message):
    """Usage is the rest of an application's account."""
    reserved: Resources
    """Room that is held for its asks."""
    pending: Resources
    """What its asks still wait for."""
    opportunistic: Resources
    """The sum of its opportunistic containers, running or queued."""
    preempted_containers: _b.int
    """How many containers it has lost to preemption."""
    preempted: Resources
    """The sum of their sizes."""
    re_reservations: _b.int
    """How often a reservation of it has lapsed or been taken over, and so had to be made again."""
    memory_mib_seconds: _b.float
    """Its guaranteed memory, times the seconds for which it was held."""
    vcore_seconds: _b.float
    """Its guaranteed vcores, times the seconds for which they were held."""
    queue_share: _b.float
    """Its dominant share of its queue's maximum, from 0 to 1."""
    cluster_share: _b.float
    """Its dominant share of the cluster, from 0 to 1."""
    locality: _c.RepeatedCompositeFieldContainer[LocalityCount]
    """Its containers so far, other than masters, by the locality asked for and got."""
    successor_containers: _b.int
    """How many of those were started by their nodes, as successors."""
    def __init__(self, *, reserved: Resources | None = ..., pending: Resources | None = ..., opportunistic: Resources | None = ..., preempted_containers: _b.int | None = ..., preempted: Resources | None = ..., re_reservations: _b.int | None = ..., memory_mib_seconds: _b.float | None = ..., vcore_seconds: _b.float | None = ..., queue_share: _b.float | None = ..., cluster_share: _b.float | None = ..., locality: _Iterable[LocalityCount] | None = ..., successor_containers: _b.int | None = ...) -> None: ...

class Reservation(_Message):
    """Reservation is room on a node that is held for one container of an ask."""
    ask_id: _b.int
    """The ask. 0 for a master or a resize."""
    node: _b.str
    """The node."""
    resources: Resources
    """The room."""
    preempting: _b.bool
    """Whether preemption is making the room."""
    def __init__(self, *, ask_id: _b.int | None = ..., node: _b.str | None = ..., resources: Resources | None = ..., preempting: _b.bool | None = ...) -> None: ...

class MoveAppRequest(_Message):
    """MoveAppRequest moves a live application to another queue, with its containers and reservations."""
    application_id: _b.str
    """The application."""
    queue: _b.str
    """A leaf queue that the caller may submit to."""
    def __init__(self, *, application_id: _b.str | None = ..., queue: _b.str | None = ...) -> None: ...

class SetPriorityRequest(_Message):
    """SetPriorityRequest changes a live application's priority."""
    application_id: _b.str
    """The application."""
    priority: _b.int
    """0 or more."""
    def __init__(self, *, application_id: _b.str | None = ..., priority: _b.int | None = ...) -> None: ...

class WhyRequest(_Message):
    """WhyRequest asks what an application waits for."""
    application_id: _b.str
    """The application."""
    def __init__(self, *, application_id: _b.str | None = ...) -> None: ...

class WhyReply(_Message):
    """WhyReply answers a WhyRequest."""
    error: Error
    """Set if the request failed."""
    waits: _c.RepeatedCompositeFieldContainer[Wait]
    """One for each thing that waits, in the order of service."""
    omitted: _b.int
    """How many more there are, beyond the first 100."""
    def __init__(self, *, error: Error | None = ..., waits: _Iterable[Wait] | None = ..., omitted: _b.int | None = ...) -> None: ...

class Wait(_Message):
    """Wait is something that waits, and why."""
    Cause: _EnumTypeWrapper[_b.int]
    NONE: _b.int
    """Nothing: it is about to be placed."""
    NO_NODES: _b.int
    """Its partition has no running node."""
    TOO_LARGE: _b.int
    """No node that it may use, or not all of them together, could hold it even when empty."""
    NO_ROOM: _b.int
    """No node that it may use has room now."""
    RESERVED: _b.int
    """Room is held for it, and is not yet enough."""
    PREEMPTING: _b.int
    """Containers are being preempted for it."""
    QUEUE_MAX: _b.int
    """A queue is at its maximum."""
    USER_MAX: _b.int
    """Its user is at the queue's limit for one user."""
    MASTERS_MAX: _b.int
    """Masters are at their limit."""
    MAX_APPS: _b.int
    """A queue runs as many applications as it may."""
    NO_MASTER: _b.int
    """The application's next master goes first."""
    UNCOMMITTED: _b.int
    """Its master has too many uncommitted updates."""
    QUEUED: _b.int
    """It is queued at its node, for room there."""
    LOCALITY: _b.int
    """There is room, but it is waiting for its hosts or racks."""
    JOURNAL_FULL: _b.int
    """The journal is nearly full, and nothing is granted until it has room."""
    MAINTENANCE: _b.int
    """It would run into a maintenance window, or its nodes are in one."""
    BEGIN_TIME: _b.int
    """Its application's begin time has not come."""
    DEPENDENCY: _b.int
    """It waits for another application, or for tasks of one."""
    ask_id: _b.int
    """The ask. 0 for a master."""
    container_id: _b.str
    """Set if what waits is this container: for its resize, or to start on its node."""
    pending: _b.int
    """How many containers wait."""
    resources: Resources
    """The size of each, or what a resize adds."""
    cause: _b.int
    """The kind of cause."""
    reason: _b.str
    """The cause, with numbers."""
    remedy: _b.str
    """What would help."""
    missed_opportunities: _b.int
    """How often room was passed up for it, and for asks like it, since one of them got a place that it named."""
    latest_start: _Timestamp
    """By when its next container will be granted, if time limits tell. Only work with a prior claim can put that off."""
    def __init__(self, *, ask_id: _b.int | None = ..., container_id: _b.str | None = ..., pending: _b.int | None = ..., resources: Resources | None = ..., cause: _b.int | None = ..., reason: _b.str | None = ..., remedy: _b.str | None = ..., missed_opportunities: _b.int | None = ..., latest_start: _Timestamp | None = ...) -> None: ...

class LocalityCount(_Message):
    """LocalityCount counts containers."""
    asked: _b.int
    """NODE if their asks named hosts, RACK if only racks, and else NONE."""
    got: _b.int
    """Where they were placed."""
    containers: _b.int
    """How many."""
    def __init__(self, *, asked: _b.int | None = ..., got: _b.int | None = ..., containers: _b.int | None = ...) -> None: ...

class ListKeptRequest(_Message):
    """ListKeptRequest asks for the files that an application's submission kept, or for the results of one container. It is for the application's user and the cluster's admins. An admin of its queue gets only the outline of a batch, and otherwise FORBIDDEN."""
    id: _b.str
    """An application's id, or a container's."""
    first_task: _b.int
    """For a batch: the place in its list from which tasks are wanted. After the first page, files are left out."""
    def __init__(self, *, id: _b.str | None = ..., first_task: _b.int | None = ...) -> None: ...

class ListKeptReply(_Message):
    """ListKeptReply answers a ListKeptRequest."""
    error: Error
    """Set if the request failed."""
    files: _c.RepeatedCompositeFieldContainer[File]
    """The files. The results of a container are one tar.gz file, or none if its outputs matched nothing."""
    batch: Batch
    """The batch, if the application is one. It has its count, no task_file and, if it has a list, a page of that as tasks."""
    outline: _b.bool
    """The caller is an admin only of its queue. So there are no files, and the batch has no command, variable or argument."""
    def __init__(self, *, error: Error | None = ..., files: _Iterable[File] | None = ..., batch: Batch | None = ..., outline: _b.bool | None = ...) -> None: ...

class ReadKeptRequest(_Message):
    """ReadKeptRequest downloads one chunk of a file in a ListKeptReply."""
    id: _b.str
    """As in the ListKeptRequest."""
    sha256: _b.str
    """The SHA-256 of the whole content."""
    offset: _b.int
    """Where the chunk starts: a multiple of 512 KiB."""
    direct: _b.bool
    """The caller would rather read it from S3 itself."""
    def __init__(self, *, id: _b.str | None = ..., sha256: _b.str | None = ..., offset: _b.int | None = ..., direct: _b.bool | None = ...) -> None: ...

class ReadKeptReply(_Message):
    """ReadKeptReply answers a ReadKeptRequest."""
    error: Error
    """Set if the request failed."""
    data: _b.bytes
    """The chunk."""
    signed: SignedRange
    """In place of data."""
    def __init__(self, *, error: Error | None = ..., data: _b.bytes | None = ..., signed: SignedRange | None = ...) -> None: ...

class QueueConfig(_Message):
    """QueueConfig is the whole policy of a cluster, as a queue file gives it."""
    Preemption: _EnumTypeWrapper[_b.int]
    MIN: _b.int
    """Up to its minimum."""
    FAIR: _b.int
    """Up to its minimum or its fair share, whichever is more."""
    NONE: _b.int
    """Nothing."""
    root: QueueSpec
    """The top of the tree. It takes only queues, masters, max_apps, max_lifetime_ms, task, locality_wait, timeouts, half_life_ms, max_priority, the two lists, and masters for each partition."""
    preemption: _b.int
    """What is taken back."""
    preemption_grace_ms: _b.int
    """The time between the notice and the kill. By default, 15 s."""
    shared_partitions: _c.RepeatedScalarFieldContainer[_b.str]
    """Partitions whose idle room is lent to asks that name none."""
    placement: _c.RepeatedCompositeFieldContainer[PlacementRule]
    """Where an application that names no queue goes: by the first rule that matches, else to default."""
    groups: _c.MessageMap[_b.str, Group]
    """Groups of users, by name."""
    def __init__(self, *, root: QueueSpec | None = ..., preemption: _b.int | None = ..., preemption_grace_ms: _b.int | None = ..., shared_partitions: _Iterable[_b.str] | None = ..., placement: _Iterable[PlacementRule] | None = ..., groups: _Mapping[_b.str, Group] | None = ...) -> None: ...

class QueueSpec(_Message):
    """QueueSpec is one queue, and those beneath it."""
    Policy: _EnumTypeWrapper[_b.int]
    FAIR: _b.int
    """The user with the lowest dominant share first, and then that user's application with the lowest."""
    FIFO: _b.int
    """The oldest first."""
    FAIR_APPS: _b.int
    """The application with the lowest dominant share first, whoever its user is."""
    name: _b.str
    """Letters, digits, _ and -. Its full name joins those above it with dots."""
    weight: _b.float
    """Its share, relative to its siblings. By default, 1."""
    limits: Limits
    """Its limits, which hold in each partition separately."""
    partitions: _c.MessageMap[_b.str, Limits]
    """Limits that take the place of those in one partition."""
    policy: _b.int
    """For a leaf, the order of applications of equal priority."""
    max_apps: _b.int
    """How many applications may run beneath it at once. 0 is no limit."""
    submit: Access
    """Who may submit beneath it. By default, as for its parent, and for root everybody."""
    admin: Access
    """Who may kill, move and submit beneath it, besides the admins of the queues above."""
    protected: _b.bool
    """Whether containers beneath it are safe from preemption."""
    task: Resources
    """The size of a container that gives none. By default, as for its parent."""
    max_lifetime_ms: _b.int
    """Applications submitted beneath it are killed after this long. 0 is no limit."""
    queues: _c.RepeatedCompositeFieldContainer[QueueSpec]
    """Its children. Applications go only in queues with none."""
    locality_wait: LocalityWait
    """How long asks beneath it wait for their hosts and racks. By default, as for its parent."""
    default_timeout_ms: _b.int
    """The time limit of containers beneath it that have none, other than masters. By default, as for its parent."""
    max_timeout_ms: _b.int
    """The longest time limit that such a container may have. 0 is any, or none."""
    half_life_ms: _b.int
    """If it is not 0, past use counts among its users or its children, and half as much after this long."""
    max_priority: _b.int
    """The most that a priority counts for against other users, unless one of the queue's admins set it. By default, as for its parent, and for root 0."""
    def __init__(self, *, name: _b.str | None = ..., weight: _b.float | None = ..., limits: Limits | None = ..., partitions: _Mapping[_b.str, Limits] | None = ..., policy: _b.int | None = ..., max_apps: _b.int | None = ..., submit: Access | None = ..., admin: Access | None = ..., protected: _b.bool | None = ..., task: Resources | None = ..., max_lifetime_ms: _b.int | None = ..., queues: _Iterable[QueueSpec] | None = ..., locality_wait: LocalityWait | None = ..., default_timeout_ms: _b.int | None = ..., max_timeout_ms: _b.int | None = ..., half_life_ms: _b.int | None = ..., max_priority: _b.int | None = ...) -> None: ...

class Limits(_Message):
    """Limits bounds what a queue has in one partition."""
    min: Limit
    """What it is guaranteed. A percentage is of its parent's guarantee."""
    max: Limit
    """The most that it may have. A percentage is of its parent's maximum."""
    user_max: Limit
    """For a leaf, the most that one user may have. A percentage is of the queue's maximum."""
    masters: Limit
    """The most that masters may have, though one can always run. A percentage is of the queue's maximum. By default, 50% for a leaf and 75% for root."""
    def __init__(self, *, min: Limit | None = ..., max: Limit | None = ..., user_max: Limit | None = ..., masters: Limit | None = ...) -> None: ...

class Limit(_Message):
    """Limit is a percentage or an amount."""
    percent: _b.float
    """From 0 to 100."""
    resources: Resources
    """A resource that is left out is not bounded. Nor are memory and vcores of 0."""
    def __init__(self, *, percent: _b.float | None = ..., resources: Resources | None = ...) -> None: ...

class Access(_Message):
    """Access is a list of users and groups. An empty one lets nobody in."""
    users: _c.RepeatedScalarFieldContainer[_b.str]
    """Users, by name. * is everybody."""
    groups: _c.RepeatedScalarFieldContainer[_b.str]
    """Groups, by name."""
    def __init__(self, *, users: _Iterable[_b.str] | None = ..., groups: _Iterable[_b.str] | None = ...) -> None: ...

class Group(_Message):
    """Group is a named set of users."""
    users: _c.RepeatedScalarFieldContainer[_b.str]
    """Its members."""
    def __init__(self, *, users: _Iterable[_b.str] | None = ...) -> None: ...

class PlacementRule(_Message):
    """PlacementRule sends some users' applications to a queue."""
    user: _b.str
    """The user that it is for. With neither this nor group, it is for everybody."""
    group: _b.str
    """The group that it is for."""
    queue: _b.str
    """A leaf queue. {user} in it stands for the user, and then the rule matches only if that queue exists."""
    def __init__(self, *, user: _b.str | None = ..., group: _b.str | None = ..., queue: _b.str | None = ...) -> None: ...

class ApplyQueuesRequest(_Message):
    """ApplyQueuesRequest replaces the configuration, whole or not at all. It is for admins."""
    config: QueueConfig
    """The new configuration. A queue that it leaves out drains."""
    def __init__(self, *, config: QueueConfig | None = ...) -> None: ...

class ListQueuesRequest(_Message):
    """ListQueuesRequest asks for every queue."""
    partition: _b.str
    """The partition that amounts are about. By default, that of nodes with none."""
    users: _b.bool
    """Whether to report on each leaf's users too."""
    def __init__(self, *, partition: _b.str | None = ..., users: _b.bool | None = ...) -> None: ...

class ListQueuesReply(_Message):
    """ListQueuesReply answers a ListQueuesRequest."""
    error: Error
    """Set if the request failed."""
    queues: _c.RepeatedCompositeFieldContainer[Queue]
    """The queues, each before its children."""
    partitions: _c.RepeatedScalarFieldContainer[_b.str]
    """The named partitions that nodes have, or have had."""
    def __init__(self, *, error: Error | None = ..., queues: _Iterable[Queue] | None = ..., partitions: _Iterable[_b.str] | None = ...) -> None: ...

class QueueConfigRequest(_Message):
    """QueueConfigRequest asks for the configuration that was last applied."""
    def __init__(self) -> None: ...

class QueueConfigReply(_Message):
    """QueueConfigReply answers a QueueConfigRequest."""
    error: Error
    """Set if the request failed."""
    config: QueueConfig
    """The configuration. Only an admin's has groups, placement, and the submit and admin lists."""
    def __init__(self, *, error: Error | None = ..., config: QueueConfig | None = ...) -> None: ...

class Queue(_Message):
    """Queue is a report on a queue in one partition."""
    name: _b.str
    """Its full name."""
    leaf: _b.bool
    """Whether it has no children."""
    weight: _b.float
    """Its weight."""
    draining: _b.bool
    """Whether it has been removed, and stays only until its applications end."""
    min: Resources
    """What it is guaranteed, on the cluster as it is now."""
    max: Resources
    """The most that it may have, on the cluster as it is now."""
    used: Resources
    """The sum of its guaranteed containers."""
    masters: Resources
    """The part of that which masters have."""
    reserved: Resources
    """Room that is held for its asks."""
    opportunistic: Resources
    """The sum of its opportunistic containers."""
    apps: _b.int
    """Its live applications, in every partition."""
    admitted_apps: _b.int
    """Those of them that max_apps has let in."""
    pending: Resources
    """The sum of the containers that its asks wait for, masters included. An ask counts in the partition that it names."""
    pending_containers: _b.int
    """How many containers that is."""
    past_use: _b.float
    """Its dominant share of the partition, averaged over the past. Set if its parent has a half-life."""
    users: _c.RepeatedCompositeFieldContainer[QueueUser]
    """If they were asked for, a leaf's users with live applications or past use, those who use most first."""
    omitted_users: _b.int
    """How many more there are, for which the reply had no room."""
    fair_share: Resources
    """What it would have if the partition were divided afresh among what runs and what waits, by minimums, weights, maximums and past use. It is never more than the queue wants."""
    owed: Resources
    """The part of that which it lacks, if a waiting container fits in that and another queue is above its share."""
    def __init__(self, *, name: _b.str | None = ..., leaf: _b.bool | None = ..., weight: _b.float | None = ..., draining: _b.bool | None = ..., min: Resources | None = ..., max: Resources | None = ..., used: Resources | None = ..., masters: Resources | None = ..., reserved: Resources | None = ..., opportunistic: Resources | None = ..., apps: _b.int | None = ..., admitted_apps: _b.int | None = ..., pending: Resources | None = ..., pending_containers: _b.int | None = ..., past_use: _b.float | None = ..., users: _Iterable[QueueUser] | None = ..., omitted_users: _b.int | None = ..., fair_share: Resources | None = ..., owed: Resources | None = ...) -> None: ...

class QueueUser(_Message):
    """QueueUser is a report on one user of a leaf, in one partition."""
    name: _b.str
    """The user."""
    apps: _b.int
    """Their live applications in the queue, in every partition."""
    share: _b.float
    """The part of the queue's room that is theirs if all its users with live applications want more. Set if they have any, and the policy is FAIR."""
    used: Resources
    """The sum of their guaranteed containers."""
    use: _b.float
    """The dominant share of the partition that that is."""
    past_use: _b.float
    """The same, averaged over the past. Set if the queue has a half-life."""
    def __init__(self, *, name: _b.str | None = ..., apps: _b.int | None = ..., share: _b.float | None = ..., used: Resources | None = ..., use: _b.float | None = ..., past_use: _b.float | None = ...) -> None: ...

class ShowClusterRequest(_Message):
    """ShowClusterRequest asks for sums over the cluster's applications."""
    services: _b.bool
    """Whether to check the services that have a leader. That takes up to 2 s if one is hung."""
    rights: _b.bool
    """Whether to say what the caller may do."""
    def __init__(self, *, services: _b.bool | None = ..., rights: _b.bool | None = ...) -> None: ...

class ShowClusterReply(_Message):
    """ShowClusterReply answers a ShowClusterRequest. Each application that the cluster has ever had is in one of its five counts."""
    error: Error
    """Set if the request failed."""
    id: _b.int
    """The cluster part of new applications' ids: when it first started or was last restored, in Unix milliseconds."""
    accepted_apps: _b.int
    """Applications that are ACCEPTED."""
    running_apps: _b.int
    """Those that are RUNNING."""
    finished_apps: _b.int
    """Those that ended as FINISHED."""
    failed_apps: _b.int
    """Those that ended as FAILED."""
    killed_apps: _b.int
    """Those that ended as KILLED."""
    pending_containers: _b.int
    """The containers that masters' asks still wait for."""
    reserved_containers: _b.int
    """The containers for which room is held."""
    past_epochs: _c.RepeatedCompositeFieldContainer[PastEpoch]
    """What each restore has ended, oldest first. Applications' numbers go on across restores."""
    services: _c.RepeatedCompositeFieldContainer[ServiceHealth]
    """The health of each service that has a leader, if the request asked for it."""
    rights: Rights
    """What the caller may do, if the request asked for it."""
    def __init__(self, *, error: Error | None = ..., id: _b.int | None = ..., accepted_apps: _b.int | None = ..., running_apps: _b.int | None = ..., finished_apps: _b.int | None = ..., failed_apps: _b.int | None = ..., killed_apps: _b.int | None = ..., pending_containers: _b.int | None = ..., reserved_containers: _b.int | None = ..., past_epochs: _Iterable[PastEpoch] | None = ..., services: _Iterable[ServiceHealth] | None = ..., rights: Rights | None = ...) -> None: ...

class ServiceHealth(_Message):
    """ServiceHealth says whether one of the cluster's services works."""
    State: _EnumTypeWrapper[_b.int]
    UNKNOWN: _b.int
    """Its leader is of a version that answers no checks."""
    UP: _b.int
    """Its leader answers."""
    DOWN: _b.int
    """It has no leader, or the leader's process is gone."""
    HUNG: _b.int
    """Its leader is connected, and does not answer."""
    name: _b.str
    """The service, as weft serve names it."""
    state: _b.int
    """Its state."""
    effect: _b.str
    """What does not work meanwhile, for people. Empty unless it is DOWN or HUNG."""
    def __init__(self, *, name: _b.str | None = ..., state: _b.int | None = ..., effect: _b.str | None = ...) -> None: ...

class Rights(_Message):
    """Rights are what a user may do beyond controlling their own applications."""
    admin: _b.bool
    """Whether the user is an admin of the cluster."""
    admin_queues: _c.RepeatedScalarFieldContainer[_b.str]
    """The leaf queues in which the user may control anyone's applications."""
    submit_queues: _c.RepeatedScalarFieldContainer[_b.str]
    """The leaf queues that the user may submit or move applications to."""
    def __init__(self, *, admin: _b.bool | None = ..., admin_queues: _Iterable[_b.str] | None = ..., submit_queues: _Iterable[_b.str] | None = ...) -> None: ...

class PastEpoch(_Message):
    """PastEpoch is the time of a cluster up to a restore."""
    id: _b.int
    """The cluster part of the ids of its applications."""
    last_application: _b.int
    """The highest number of those that were restored."""
    def __init__(self, *, id: _b.int | None = ..., last_application: _b.int | None = ...) -> None: ...

class ApplicationStartData(_Message):
    """ApplicationStartData is written when an application is accepted."""
    id: _b.str
    """The application."""
    name: _b.str
    """Its name."""
    type: _b.str
    """Its type."""
    user: _b.str
    """Who submitted it."""
    queue: _b.str
    """The full name of the queue that it started in."""
    submitted_at: _Timestamp
    """When its submission reached the cluster."""
    started_at: _Timestamp
    """When it was accepted."""
    tags: _c.RepeatedScalarFieldContainer[_b.str]
    """Its tags."""
    priority: _b.int
    """Its priority among applications."""
    dependencies: _c.RepeatedCompositeFieldContainer[Dependency]
    """The applications that it was told to wait for."""
    def __init__(self, *, id: _b.str | None = ..., name: _b.str | None = ..., type: _b.str | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., submitted_at: _Timestamp | None = ..., started_at: _Timestamp | None = ..., tags: _Iterable[_b.str] | None = ..., priority: _b.int | None = ..., dependencies: _Iterable[Dependency] | None = ...) -> None: ...

class ApplicationFinishData(_Message):
    """ApplicationFinishData is the last record of an application."""
    id: _b.str
    """The application."""
    finished_at: _Timestamp
    """When its last container was gone."""
    diagnostics: _b.str
    """Why it ended."""
    final_status: _b.int
    """The verdict."""
    state: _b.int
    """How it ended."""
    final_queue: _b.str
    """The full name of the queue that it ended in, which differs from the first if it was moved."""
    def __init__(self, *, id: _b.str | None = ..., finished_at: _Timestamp | None = ..., diagnostics: _b.str | None = ..., final_status: _b.int | None = ..., state: _b.int | None = ..., final_queue: _b.str | None = ...) -> None: ...

class ApplicationHistoryData(_Message):
    """ApplicationHistoryData is an application's two records together. Either may be missing."""
    start: ApplicationStartData
    """Its start."""
    finish: ApplicationFinishData
    """Its finish."""
    def __init__(self, *, start: ApplicationStartData | None = ..., finish: ApplicationFinishData | None = ...) -> None: ...

class ApplicationAttemptStartData(_Message):
    """ApplicationAttemptStartData is written when an attempt's master is placed, or just before the finish if it never was."""
    id: _b.str
    """The attempt."""
    host: _b.str
    """The node of its master. Empty if the master has no container: it is unmanaged or hosted, or was never placed."""
    master_container_id: _b.str
    """The container of its master, if it has one."""
    started_at: _Timestamp
    """When the attempt was created."""
    def __init__(self, *, id: _b.str | None = ..., host: _b.str | None = ..., master_container_id: _b.str | None = ..., started_at: _Timestamp | None = ...) -> None: ...

class ApplicationAttemptFinishData(_Message):
    """ApplicationAttemptFinishData is written when an attempt ends."""
    id: _b.str
    """The attempt."""
    tracking_url: _b.str
    """The link that its master registered."""
    diagnostics: _b.str
    """Why it ended."""
    final_status: _b.int
    """The verdict."""
    state: _b.int
    """How it ended."""
    finished_at: _Timestamp
    """When it ended."""
    rpc_port: _b.int
    """The port that its master registered. The start record is written before that is known."""
    def __init__(self, *, id: _b.str | None = ..., tracking_url: _b.str | None = ..., diagnostics: _b.str | None = ..., final_status: _b.int | None = ..., state: _b.int | None = ..., finished_at: _Timestamp | None = ..., rpc_port: _b.int | None = ...) -> None: ...

class ApplicationAttemptHistoryData(_Message):
    """ApplicationAttemptHistoryData is an attempt's two records together. Either may be missing."""
    start: ApplicationAttemptStartData
    """Its start."""
    finish: ApplicationAttemptFinishData
    """Its finish."""
    def __init__(self, *, start: ApplicationAttemptStartData | None = ..., finish: ApplicationAttemptFinishData | None = ...) -> None: ...

class ContainerStartData(_Message):
    """ContainerStartData is written when a container is granted."""
    id: _b.str
    """The container."""
    resources: Resources
    """Its size."""
    node: _b.str
    """Its node."""
    priority: _b.int
    """The priority of its ask."""
    started_at: _Timestamp
    """When it was granted."""
    user: _b.str
    """The user of its application."""
    queue: _b.str
    """The full name of its application's queue."""
    ask_id: _b.int
    """Its ask. 0 for a master."""
    ask_index: _b.int
    """Its index in the ask."""
    locality: _b.int
    """How near it is to the hosts of its ask."""
    master: _b.bool
    """Whether it runs a master."""
    opportunistic: _b.bool
    """Whether it was granted as opportunistic."""
    successor: _b.bool
    """Whether it was granted ahead of need. The record is then of its start, and its number may be below that of an earlier one."""
    group: _b.str
    """The groups that its user was in when the application was submitted, sorted and joined by commas. Names that would take it past 512 bytes are left out, and \"…\" stands for them."""
    def __init__(self, *, id: _b.str | None = ..., resources: Resources | None = ..., node: _b.str | None = ..., priority: _b.int | None = ..., started_at: _Timestamp | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., ask_id: _b.int | None = ..., ask_index: _b.int | None = ..., locality: _b.int | None = ..., master: _b.bool | None = ..., opportunistic: _b.bool | None = ..., successor: _b.bool | None = ..., group: _b.str | None = ...) -> None: ...

class ContainerFinishData(_Message):
    """ContainerFinishData is written when a container's room is free again."""
    id: _b.str
    """The container."""
    finished_at: _Timestamp
    """When it ended."""
    diagnostics: _b.str
    """Why it ended, if it did not simply exit."""
    exit_status: _b.int
    """The process's exit code, 128 plus a signal, or one of YARN's negative statuses."""
    peak_memory_bytes: _b.int
    """The most memory that it held, in bytes. 0 if its node never said."""
    cpu_ms: _b.int
    """The processor time that it used, in milliseconds. 0 if its node never said."""
    memory_mib_seconds: _b.float
    """Its memory, times the seconds for which it was held, counted across resizes."""
    vcore_seconds: _b.float
    """Its vcores, times the seconds for which they were held."""
    output_bytes: _b.int
    """The length of its standard output and standard error together. -1 if it was lost with its node, which never said."""
    replaced: _b.bool
    """Whether its ask will be granted another container with the same index."""
    held_ms: _b.int
    """For how long it was held, without the time in which the cluster had no scheduler. 0 in records of the first release."""
    execs: _b.int
    """How many commands its user asked to run in it, as with weft exec."""
    exec_programs: _b.str
    """Their programs, each once and without arguments, joined by commas. \"…\" stands for those past 512 bytes."""
    moves: _c.RepeatedCompositeFieldContainer[QueueMove]
    """The moves of its application since its grant, oldest first, and at most the last 8. It counts for each queue from then on."""
    def __init__(self, *, id: _b.str | None = ..., finished_at: _Timestamp | None = ..., diagnostics: _b.str | None = ..., exit_status: _b.int | None = ..., peak_memory_bytes: _b.int | None = ..., cpu_ms: _b.int | None = ..., memory_mib_seconds: _b.float | None = ..., vcore_seconds: _b.float | None = ..., output_bytes: _b.int | None = ..., replaced: _b.bool | None = ..., held_ms: _b.int | None = ..., execs: _b.int | None = ..., exec_programs: _b.str | None = ..., moves: _Iterable[QueueMove] | None = ...) -> None: ...

class QueueMove(_Message):
    """QueueMove is a move of an application to another queue."""
    queue: _b.str
    """The full name of the new queue."""
    moved_at: _Timestamp
    """When it moved."""
    def __init__(self, *, queue: _b.str | None = ..., moved_at: _Timestamp | None = ...) -> None: ...

class ContainerHistoryData(_Message):
    """ContainerHistoryData is a container's two records together. Either may be missing."""
    start: ContainerStartData
    """Its start."""
    finish: ContainerFinishData
    """Its finish."""
    def __init__(self, *, start: ContainerStartData | None = ..., finish: ContainerFinishData | None = ...) -> None: ...

class TaskSkipData(_Message):
    """TaskSkipData is written when a task of a batch will never have a container, since one that it waited for did not succeed."""
    application_id: _b.str
    """The application."""
    place: _b.int
    """The task's place in its batch's list, from 0."""
    index: _b.int
    """Its index."""
    cause: _b.str
    """Which task of which application failed first, and how."""
    skipped_at: _Timestamp
    """When it was skipped."""
    def __init__(self, *, application_id: _b.str | None = ..., place: _b.int | None = ..., index: _b.int | None = ..., cause: _b.str | None = ..., skipped_at: _Timestamp | None = ...) -> None: ...

class HistoryRecord(_Message):
    """HistoryRecord is one record, as a reader gets it."""
    cursor: _b.str
    """The cursor from which to read on after this record."""
    application_start: ApplicationStartData
    """An application was accepted."""
    application_finish: ApplicationFinishData
    """An application ended."""
    attempt_start: ApplicationAttemptStartData
    """An attempt began."""
    attempt_finish: ApplicationAttemptFinishData
    """An attempt ended."""
    container_start: ContainerStartData
    """A container was granted."""
    container_finish: ContainerFinishData
    """A container ended."""
    task_skip: TaskSkipData
    """A task was skipped."""
    def __init__(self, *, cursor: _b.str | None = ..., application_start: ApplicationStartData | None = ..., application_finish: ApplicationFinishData | None = ..., attempt_start: ApplicationAttemptStartData | None = ..., attempt_finish: ApplicationAttemptFinishData | None = ..., container_start: ContainerStartData | None = ..., container_finish: ContainerFinishData | None = ..., task_skip: TaskSkipData | None = ...) -> None: ...

class ReadHistoryRequest(_Message):
    """ReadHistoryRequest reads history. A reply holds at least what was acknowledged before the request. On the subject kept-history, it reads the copy of its history that is stored with the files of a batch, or of an application with keep. The only cursors that this accepts are those that history-read refuses as too old."""
    application_id: _b.str
    """Read only this application's records. By default, all."""
    cursor: _b.str
    """Read after this cursor. By default, from now on."""
    from_start: _b.bool
    """With no cursor, read from the oldest record."""
    wait_ms: _b.int
    """With nothing to return, wait this long for a record."""
    kinds: _c.RepeatedScalarFieldContainer[_b.str]
    """Read only these kinds: application, attempt or container, alone or followed by _start or _finish, or task_skip. By default, all."""
    since: _Timestamp
    """With no cursor, read from the first record of this time or later."""
    def __init__(self, *, application_id: _b.str | None = ..., cursor: _b.str | None = ..., from_start: _b.bool | None = ..., wait_ms: _b.int | None = ..., kinds: _Iterable[_b.str] | None = ..., since: _Timestamp | None = ...) -> None: ...

class ReadHistoryReply(_Message):
    """ReadHistoryReply answers a ReadHistoryRequest."""
    error: Error
    """Set if the request failed."""
    records: _c.RepeatedCompositeFieldContainer[HistoryRecord]
    """Records, oldest first."""
    cursor: _b.str
    """The cursor after these records."""
    more: _b.bool
    """Whether further records are stored."""
    def __init__(self, *, error: Error | None = ..., records: _Iterable[HistoryRecord] | None = ..., cursor: _b.str | None = ..., more: _b.bool | None = ...) -> None: ...

class OutlineHistoryRequest(_Message):
    """OutlineHistoryRequest asks for the gist of many applications with their containers, for tools that poll thousands. It gives those that pass every filter that is set, and whose start history has. Times are Unix milliseconds."""
    numbers: _c.RepeatedScalarFieldContainer[_b.int]
    """The last parts of their ids. At most 100,000."""
    user: _b.str
    """Who submitted it."""
    name: _b.str
    """A part of its name, in any case."""
    live: _b.bool
    """It has not ended."""
    live_since_ms: _b.int
    """It has not ended, or ended at this time or later."""
    detailed_type: _b.str
    """Applications of this type come with all their containers and skipped tasks. Others come with their first container, and with those that are live."""
    tag_prefixes: _c.RepeatedScalarFieldContainer[_b.str]
    """Give only the tags that start with one of these. At most 10. By default, all."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    def __init__(self, *, numbers: _Iterable[_b.int] | None = ..., user: _b.str | None = ..., name: _b.str | None = ..., live: _b.bool | None = ..., live_since_ms: _b.int | None = ..., detailed_type: _b.str | None = ..., tag_prefixes: _Iterable[_b.str] | None = ..., page: _b.str | None = ...) -> None: ...

class OutlineHistoryReply(_Message):
    """OutlineHistoryReply answers an OutlineHistoryRequest."""
    error: Error
    """Set if the request failed."""
    applications: _c.RepeatedCompositeFieldContainer[ApplicationOutline]
    """The applications, in the order of their ids. One with many containers comes several times in a row, with some in each."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    def __init__(self, *, error: Error | None = ..., applications: _Iterable[ApplicationOutline] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ...) -> None: ...

class ApplicationOutline(_Message):
    """ApplicationOutline is the gist of an application's records."""
    cluster: _b.int
    """The first part of its id."""
    number: _b.int
    """The last part of its id."""
    name: _b.str
    """Its name."""
    type: _b.str
    """Its type."""
    user: _b.str
    """Who submitted it."""
    queue: _b.str
    """The full name of the queue that it ended in or, until then, started in."""
    priority: _b.int
    """The priority that it was submitted with."""
    tags: _c.RepeatedScalarFieldContainer[_b.str]
    """Its tags."""
    dependencies: _c.RepeatedCompositeFieldContainer[Dependency]
    """The applications that it was told to wait for."""
    submitted_ms: _b.int
    """When it was accepted."""
    finished_ms: _b.int
    """When it ended, or 0."""
    final_status: _b.int
    """The verdict, once it has ended."""
    diagnostics: _b.str
    """The first 200 characters of why it ended, unless it succeeded."""
    containers: _c.RepeatedCompositeFieldContainer[ContainerOutline]
    """Its containers, in the order of their numbers."""
    skips: _c.RepeatedCompositeFieldContainer[SkipOutline]
    """Those of its tasks that were skipped."""
    def __init__(self, *, cluster: _b.int | None = ..., number: _b.int | None = ..., name: _b.str | None = ..., type: _b.str | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., priority: _b.int | None = ..., tags: _Iterable[_b.str] | None = ..., dependencies: _Iterable[Dependency] | None = ..., submitted_ms: _b.int | None = ..., finished_ms: _b.int | None = ..., final_status: _b.int | None = ..., diagnostics: _b.str | None = ..., containers: _Iterable[ContainerOutline] | None = ..., skips: _Iterable[SkipOutline] | None = ...) -> None: ...

class SkipOutline(_Message):
    """SkipOutline is the gist of a TaskSkipData."""
    place: _b.int
    """The task's place in its batch's list, from 0."""
    skipped_ms: _b.int
    """When it was skipped."""
    cause: _b.str
    """The first 200 characters of why."""
    def __init__(self, *, place: _b.int | None = ..., skipped_ms: _b.int | None = ..., cause: _b.str | None = ...) -> None: ...

class ContainerOutline(_Message):
    """ContainerOutline is the gist of a container's records. The fields from finished_ms on are set once it has ended."""
    ask_id: _b.int
    """Its ask. 0 for a master."""
    ask_index: _b.int
    """Its index in the ask."""
    node: _b.str
    """Its node."""
    memory_mib: _b.int
    """Its memory, as it was granted."""
    vcores: _b.float
    """Its vcores, as they were granted."""
    started_ms: _b.int
    """When it was granted."""
    finished_ms: _b.int
    """When it ended."""
    exit_status: _b.int
    """As in ContainerFinishData."""
    diagnostics: _b.str
    """The first 200 characters of why it ended, if the cluster ended it."""
    replaced: _b.bool
    """Whether its ask will be granted another container with the same index."""
    peak_memory_bytes: _b.int
    """The most memory that it held, in bytes."""
    cpu_ms: _b.int
    """The processor time that it used."""
    def __init__(self, *, ask_id: _b.int | None = ..., ask_index: _b.int | None = ..., node: _b.str | None = ..., memory_mib: _b.int | None = ..., vcores: _b.float | None = ..., started_ms: _b.int | None = ..., finished_ms: _b.int | None = ..., exit_status: _b.int | None = ..., diagnostics: _b.str | None = ..., replaced: _b.bool | None = ..., peak_memory_bytes: _b.int | None = ..., cpu_ms: _b.int | None = ...) -> None: ...

class HistorySummary(_Message):
    """HistorySummary is an application's records, and the sums of its containers'."""
    id: _b.str
    """The application."""
    application: ApplicationHistoryData
    """Its records. Retention may have taken the start."""
    totals: HistoryTotals
    """The sums."""
    so_far: SoFar
    """Set in a list, for an application that is live."""
    def __init__(self, *, id: _b.str | None = ..., application: ApplicationHistoryData | None = ..., totals: HistoryTotals | None = ..., so_far: SoFar | None = ...) -> None: ...

class SoFar(_Message):
    """SoFar is what the records of a live application do not say yet."""
    queue: _b.str
    """The full name of the queue that it is in now."""
    vcore_seconds: _b.float
    """What its containers have held, including those that still run."""
    def __init__(self, *, queue: _b.str | None = ..., vcore_seconds: _b.float | None = ...) -> None: ...

class HistoryTotals(_Message):
    """HistoryTotals are sums over the containers of an application that history has."""
    containers: _b.int
    """How many there are, masters included."""
    running: _b.int
    """How many have not ended."""
    failed: _b.int
    """How many ended with an error of their own, or of their node's. One that was stopped or lost has not failed."""
    memory_mib_seconds: _b.float
    """The memory of those that have ended, times the seconds for which it was held."""
    vcore_seconds: _b.float
    """Their vcores, times the seconds for which they were held."""
    cpu_ms: _b.int
    """The processor time that they used."""
    node_local: _b.int
    """How many ran on a host that their ask named."""
    rack_local: _b.int
    """How many ran only in a rack that it named, or that has such a host."""
    off_rack: _b.int
    """How many ran elsewhere, though their ask named a place."""
    asked_memory_mib: _b.int
    """The sum of the sizes of those whose peak is known, masters left out."""
    peak_memory_mib: _b.int
    """The sum of their peaks."""
    memory_tenths: _c.RepeatedScalarFieldContainer[_b.int]
    """How many of them used up to a tenth of their memory, up to two tenths, and so on. It has ten entries."""
    def __init__(self, *, containers: _b.int | None = ..., running: _b.int | None = ..., failed: _b.int | None = ..., memory_mib_seconds: _b.float | None = ..., vcore_seconds: _b.float | None = ..., cpu_ms: _b.int | None = ..., node_local: _b.int | None = ..., rack_local: _b.int | None = ..., off_rack: _b.int | None = ..., asked_memory_mib: _b.int | None = ..., peak_memory_mib: _b.int | None = ..., memory_tenths: _Iterable[_b.int] | None = ...) -> None: ...

class ListHistoryRequest(_Message):
    """ListHistoryRequest asks for the applications in history, live or ended, that pass every filter that is set."""
    Order: _EnumTypeWrapper[_b.int]
    NEWEST: _b.int
    """The newest first."""
    NAME: _b.int
    """By name."""
    USER: _b.int
    """By user."""
    QUEUE: _b.int
    """By queue."""
    DURATION: _b.int
    """The longest first. A live application counts up to the time of the first page."""
    CONTAINERS: _b.int
    """The most containers first."""
    VCORE_SECONDS: _b.int
    """The most vcore-seconds first, including those of containers that still run."""
    user: _b.str
    """Who submitted it."""
    queue: _b.str
    """The queue that it is in or ended in, or one above that. A full name, or a last part."""
    name: _b.str
    """A part of its name, in any case."""
    tag: _b.str
    """One of its tags."""
    statuses: _c.RepeatedScalarFieldContainer[_b.int]
    """Its verdict is one of these. UNDEFINED is one that has not ended."""
    since: _Timestamp
    """It started at this time or later."""
    until: _Timestamp
    """It started before this time."""
    order: _b.int
    """The order."""
    reverse: _b.bool
    """Turn the order round."""
    limit: _b.int
    """The most to return, up to 1,000. By default, 50."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    partial: _b.bool
    """If user or queue is not the whole name of exactly one, it matches every name that contains it, in any case."""
    def __init__(self, *, user: _b.str | None = ..., queue: _b.str | None = ..., name: _b.str | None = ..., tag: _b.str | None = ..., statuses: _Iterable[_b.int] | None = ..., since: _Timestamp | None = ..., until: _Timestamp | None = ..., order: _b.int | None = ..., reverse: _b.bool | None = ..., limit: _b.int | None = ..., page: _b.str | None = ..., partial: _b.bool | None = ...) -> None: ...

class ListHistoryReply(_Message):
    """ListHistoryReply answers a ListHistoryRequest."""
    error: Error
    """Set if the request failed."""
    applications: _c.RepeatedCompositeFieldContainer[HistorySummary]
    """The applications."""
    more: _b.bool
    """Whether the list goes on."""
    next_page: _b.str
    """The page to ask for if it does."""
    def __init__(self, *, error: Error | None = ..., applications: _Iterable[HistorySummary] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ...) -> None: ...

class ShowHistoryRequest(_Message):
    """ShowHistoryRequest asks for attempts and containers."""
    id: _b.str
    """An application, for all of its own; an attempt, for it and the containers granted in it; or a container."""
    node: _b.str
    """In place of id: the containers that are on this node now."""
    failed: _b.bool
    """Only containers that have failed."""
    sample: _b.bool
    """In place of pages, enough of an application to draw: its last 200 attempts, about 1,000 containers that are evenly spread, and up to 200 each of masters, failures, and containers that were live when an attempt failed. Diagnostics are cut to 200 characters."""
    limit: _b.int
    """The most attempts and containers to return, up to 5,000, which is the default."""
    page: _b.str
    """The next_page of the reply before, to read on."""
    def __init__(self, *, id: _b.str | None = ..., node: _b.str | None = ..., failed: _b.bool | None = ..., sample: _b.bool | None = ..., limit: _b.int | None = ..., page: _b.str | None = ...) -> None: ...

class ShowHistoryReply(_Message):
    """ShowHistoryReply answers a ShowHistoryRequest."""
    error: Error
    """Set if the request failed."""
    summary: HistorySummary
    """The application, unless the request named a node."""
    attempts: _c.RepeatedCompositeFieldContainer[ApplicationAttemptHistoryData]
    """Attempts, in order. All come before the first container."""
    containers: _c.RepeatedCompositeFieldContainer[ContainerHistoryData]
    """Containers, in order."""
    more: _b.bool
    """Whether the lists go on."""
    next_page: _b.str
    """The page to ask for if they do."""
    def __init__(self, *, error: Error | None = ..., summary: HistorySummary | None = ..., attempts: _Iterable[ApplicationAttemptHistoryData] | None = ..., containers: _Iterable[ContainerHistoryData] | None = ..., more: _b.bool | None = ..., next_page: _b.str | None = ...) -> None: ...

class HistoryUsageRequest(_Message):
    """HistoryUsageRequest asks what containers have held, those that still run included."""
    edges: _c.RepeatedCompositeFieldContainer[_Timestamp]
    """The times at which periods begin and end, rising, and at most 2,001. By default there is one period, of all time. Each is rounded down to 10 s or, for one application, to 1 s."""
    by_user: _b.bool
    """Give each user rows of their own."""
    by_queue: _b.bool
    """Give each queue rows of its own. A container counts for its application's queue at the time."""
    user: _b.str
    """Count only this user's."""
    queue: _b.str
    """Count only those of this queue, and of the queues beneath it. A full name, or a last part."""
    application_id: _b.str
    """Count only this application's. It goes with no field but edges, and its rows have only what was held."""
    by_group: _b.bool
    """Give each set of groups rows of its own. A container counts once, for all the groups of its user together."""
    group: _b.str
    """Count only those whose user was in this group, alone or among others."""
    by_month: _b.bool
    """Answer from the monthly totals, which outlast the records, with a period for each month of UTC. There are then no edges, or two, each of which is the start of a month."""
    def __init__(self, *, edges: _Iterable[_Timestamp] | None = ..., by_user: _b.bool | None = ..., by_queue: _b.bool | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., application_id: _b.str | None = ..., by_group: _b.bool | None = ..., group: _b.str | None = ..., by_month: _b.bool | None = ...) -> None: ...

class HistoryUsageReply(_Message):
    """HistoryUsageReply answers a HistoryUsageRequest."""
    error: Error
    """Set if the request failed."""
    rows: _c.RepeatedCompositeFieldContainer[HistoryUsageRow]
    """Rows, by time, group, user and queue. Those in which nothing was held are left out."""
    totals_since: _Timestamp
    """With by_month, the time before which the totals have nothing. Not set if they go back to the cluster's start."""
    knows_accounting: _b.bool
    """Always true, but from a history writer of the first release, which passes over by_group, group and by_month."""
    def __init__(self, *, error: Error | None = ..., rows: _Iterable[HistoryUsageRow] | None = ..., totals_since: _Timestamp | None = ..., knows_accounting: _b.bool | None = ...) -> None: ...

class HistoryUsageRow(_Message):
    """HistoryUsageRow is what was held in one period, and what the containers that ended in it had used."""
    to: _Timestamp
    """When it ends, and at the latest now."""
    user: _b.str
    """The user, with by_user. Empty for containers whose start retention has taken."""
    queue: _b.str
    """The queue, with by_queue. Empty likewise."""
    container_seconds: _b.float
    """Containers, times the seconds for which they were held. With application_id, that includes time without a scheduler."""
    memory_mib_seconds: _b.float
    """Memory, times the seconds for which it was held."""
    vcore_seconds: _b.float
    """Vcores, times the seconds for which they were held."""
    gpu_seconds: _b.float
    """GPUs, times the seconds for which they were held."""
    group: _b.str
    """The groups, with by_group, as in ContainerStartData. Empty for a user who was in none."""
    cpu_seconds: _b.float
    """The processor time of the containers that ended in the period."""
    measured_vcore_seconds: _b.float
    """What to compare that with: the vcore-seconds of their whole lives, if their nodes said what they used."""
    peak_memory_mib_seconds: _b.float
    """The peak memory of each container that ended in the period, times the seconds for which it was held."""
    measured_memory_mib_seconds: _b.float
    """What to compare that with: the MiB-seconds of their whole lives, if their peaks are known."""
    def __init__(self, *, to: _Timestamp | None = ..., user: _b.str | None = ..., queue: _b.str | None = ..., container_seconds: _b.float | None = ..., memory_mib_seconds: _b.float | None = ..., vcore_seconds: _b.float | None = ..., gpu_seconds: _b.float | None = ..., group: _b.str | None = ..., cpu_seconds: _b.float | None = ..., measured_vcore_seconds: _b.float | None = ..., peak_memory_mib_seconds: _b.float | None = ..., measured_memory_mib_seconds: _b.float | None = ...) -> None: ...

class OpenStreamRequest(_Message):
    """OpenStreamRequest asks for a two-way stream to a running container of the caller's own. The node answers with a StreamFrame. Send the request again until that comes."""
    container_id: _b.str
    """The container."""
    stream: _b.int
    """A random number other than 0, which names the stream."""
    exec: StreamProcess
    """A new process in the container."""
    attach: StreamProcess
    """The first process of a container whose launch is attached, which starts now. Give no command."""
    port: _b.int
    """A TCP port that the container listens on. 0 is its WEFT_PORT."""
    patience_ms: _b.int
    """The node ends the stream when it has heard nothing of it for this long: from 1 s to 1 hour, and by default 2 minutes."""
    def __init__(self, *, container_id: _b.str | None = ..., stream: _b.int | None = ..., exec: StreamProcess | None = ..., attach: StreamProcess | None = ..., port: _b.int | None = ..., patience_ms: _b.int | None = ...) -> None: ...

class StreamProcess(_Message):
    """StreamProcess is the process at the other end of a stream."""
    command: _c.RepeatedScalarFieldContainer[_b.str]
    """The program and its arguments. No shell sees them."""
    env: _c.ScalarMap[_b.str, _b.str]
    """Variables, on top of the container's. No name may start with WEFT_."""
    terminal: TerminalSize
    """Give it a terminal of this size, in place of pipes."""
    def __init__(self, *, command: _Iterable[_b.str] | None = ..., env: _Mapping[_b.str, _b.str] | None = ..., terminal: TerminalSize | None = ...) -> None: ...

class TerminalSize(_Message):
    """TerminalSize is the size of a window, in characters."""
    rows: _b.int
    """Up to 65,535."""
    columns: _b.int
    """Up to 65,535."""
    def __init__(self, *, rows: _b.int | None = ..., columns: _b.int | None = ...) -> None: ...

class StreamFrame(_Message):
    """StreamFrame goes either way, and gets no reply. It may be lost, repeated or overtaken, so each end follows these rules. Use the other end's items in the order of their numbers, each once. Send no item more than 32 beyond the other end's consumed, and send a frame whenever your own received or consumed rises. Send an item again if the other end lacks it, but echoes the serial of its frame or of a later one. Answer a ping at once. Send one every 200 ms while you wait for received or consumed to rise. Send some frame every 2 s, or five times in patience_ms. To close the stream, send an error. Items that arrived before an error still count."""
    container_id: _b.str
    """The container."""
    stream: _b.int
    """The stream."""
    key: _b.int
    """The node chooses it, and each end ignores a frame with another. The node starts nothing until it has had it back."""
    serial: _b.int
    """Rises with each frame that this end sends."""
    echo: _b.int
    """The highest serial that this end has had from the other."""
    received: _b.int
    """This end has all the other's items up to this number."""
    consumed: _b.int
    """It has used them up to this number. The other may send 32 beyond it."""
    ping: _b.bool
    """The other end is to answer at once."""
    item: StreamItem
    """The next piece of the stream, if the frame has one."""
    error: Error
    """This end has given the stream up, or the relay refuses it, for this reason. With retry, open it again."""
    port: _b.int
    """From the node, in a stream to a port: which that is."""
    def __init__(self, *, container_id: _b.str | None = ..., stream: _b.int | None = ..., key: _b.int | None = ..., serial: _b.int | None = ..., echo: _b.int | None = ..., received: _b.int | None = ..., consumed: _b.int | None = ..., ping: _b.bool | None = ..., item: StreamItem | None = ..., error: Error | None = ..., port: _b.int | None = ...) -> None: ...

class StreamItem(_Message):
    """StreamItem is one piece of a stream."""
    number: _b.int
    """Each end numbers its items from 1."""
    data: _b.bytes
    """Up to 64 KiB of input, of standard output, or of what a terminal shows or a port sends."""
    stderr: _b.bytes
    """From the node: up to 64 KiB of standard error."""
    eof: _b.bool
    """This end will send no more data."""
    resize: TerminalSize
    """To the node: the terminal has another size."""
    exit: StreamExit
    """From the node, as its last item."""
    def __init__(self, *, number: _b.int | None = ..., data: _b.bytes | None = ..., stderr: _b.bytes | None = ..., eof: _b.bool | None = ..., resize: TerminalSize | None = ..., exit: StreamExit | None = ...) -> None: ...

class StreamExit(_Message):
    """StreamExit is how the process of a stream ended. For a port it is empty."""
    exit_status: _b.int
    """As for a container."""
    diagnostics: _b.str
    """Why it ended, if it did not simply exit."""
    def __init__(self, *, exit_status: _b.int | None = ..., diagnostics: _b.str | None = ...) -> None: ...

class StreamPush(_Message):
    """StreamPush goes from clientapi to a node's inbox, once the user is known to own the container."""
    open: OpenStreamRequest
    """A request of the user's."""
    frame: StreamFrame
    """In place of that, a frame."""
    def __init__(self, *, open: OpenStreamRequest | None = ..., frame: StreamFrame | None = ...) -> None: ...

class ListTasksRequest(_Message):
    """ListTasksRequest asks for one page of a batch's tasks, for as long as the batch's files are kept. Any user may ask, but only the batch's own user and the cluster's admins see or search its command and lines. The limit is 500,000 tasks."""
    application_id: _b.str
    """The batch."""
    state: _b.int
    """Only tasks in this state."""
    retried: _b.bool
    """Only tasks that failed, and were or will be tried again."""
    lost: _b.bool
    """Only tasks that have been lost with a node."""
    search: _b.str
    """Only the task with this index, and those whose line contains this, in any case. At most 256 bytes."""
    offset: _b.int
    """How many of the matching tasks to pass over."""
    limit: _b.int
    """The most to return, up to 100. By default, 50."""
    def __init__(self, *, application_id: _b.str | None = ..., state: _b.int | None = ..., retried: _b.bool | None = ..., lost: _b.bool | None = ..., search: _b.str | None = ..., offset: _b.int | None = ..., limit: _b.int | None = ...) -> None: ...

class ListTasksReply(_Message):
    """ListTasksReply answers a ListTasksRequest."""
    error: Error
    """Set if the request failed."""
    tasks: _c.RepeatedCompositeFieldContainer[TaskReport]
    """Those that failed come first, then those that run, that will not succeed, that were lost, that were retried, that wait and that succeeded. Within each group they are in the order of their indexes."""
    matches: _b.int
    """How many tasks match, on all pages."""
    counts: TaskCounts
    """Of the whole batch, whatever the filters."""
    outline: _b.bool
    """The caller may not see the command or the lines, so they and the diagnostics are left out."""
    command: _c.RepeatedScalarFieldContainer[_b.str]
    """The first 4 KiB of the command, for people. It has placeholders, such as {} for a task's line."""
    retries: _b.int
    """How often a task that fails is run again."""
    max_running: _b.int
    """How many tasks may run at once. 0 is any number."""
    rerunnable: _b.bool
    """Whether the caller could give it to `weft run --rerun-failed`, once it has ended."""
    behind: _b.bool
    """The list is not up to date: history is behind, or a long batch has not been read to its end. Ask again."""
    def __init__(self, *, error: Error | None = ..., tasks: _Iterable[TaskReport] | None = ..., matches: _b.int | None = ..., counts: TaskCounts | None = ..., outline: _b.bool | None = ..., command: _Iterable[_b.str] | None = ..., retries: _b.int | None = ..., max_running: _b.int | None = ..., rerunnable: _b.bool | None = ..., behind: _b.bool | None = ...) -> None: ...

class TaskState(_Message):
    """TaskState is where a task of a batch stands."""
    Value: _EnumTypeWrapper[_b.int]
    UNSPECIFIED: _b.int
    """Any, in a filter."""
    WAITING: _b.int
    """It waits for a container, or for the rest of its gang to end."""
    RUNNING: _b.int
    """It has a container."""
    SUCCEEDED: _b.int
    """It succeeded."""
    FAILED: _b.int
    """It failed, and has no retry left."""
    STOPPED: _b.int
    """Another member of its gang failed."""
    UNFINISHED: _b.int
    """It was killed as it ran, or its application ended first."""
    SKIPPED: _b.int
    """A task that it waited for did not succeed, or it was killed as it waited."""
    def __init__(self) -> None: ...

class TaskCounts(_Message):
    """TaskCounts counts a batch's tasks by state. While history is behind, the counts are the scheduler's, in which a task that was skipped is among the failed."""
    total: _b.int
    """All of them, which is the sum of the next seven."""
    waiting: _b.int
    """Those that are WAITING, whether or not the scheduler has been asked for them yet."""
    running: _b.int
    """Those that are RUNNING."""
    succeeded: _b.int
    """Those that have SUCCEEDED."""
    failed: _b.int
    """Those that have FAILED."""
    stopped: _b.int
    """Those that were STOPPED."""
    unfinished: _b.int
    """Those that are UNFINISHED."""
    skipped: _b.int
    """Those that were SKIPPED."""
    retried: _b.int
    """Those, in any state, that failed and were or will be tried again."""
    lost: _b.int
    """Those, in any state, that have been lost with a node."""
    def __init__(self, *, total: _b.int | None = ..., waiting: _b.int | None = ..., running: _b.int | None = ..., succeeded: _b.int | None = ..., failed: _b.int | None = ..., stopped: _b.int | None = ..., unfinished: _b.int | None = ..., skipped: _b.int | None = ..., retried: _b.int | None = ..., lost: _b.int | None = ...) -> None: ...

class TaskReport(_Message):
    """TaskReport is a report on one task of a batch."""
    index: _b.int
    """Its WEFT_TASK_INDEX."""
    line: _b.str
    """The first 1,000 bytes of its line."""
    state: _b.int
    """Its state."""
    tries: _b.int
    """How often it has been tried. A container that was lost or preempted, and then replaced, does not count."""
    containers: _c.RepeatedCompositeFieldContainer[TaskContainer]
    """Its last 5 containers, oldest first."""
    cause: _b.str
    """If it was skipped, why."""
    def __init__(self, *, index: _b.int | None = ..., line: _b.str | None = ..., state: _b.int | None = ..., tries: _b.int | None = ..., containers: _Iterable[TaskContainer] | None = ..., cause: _b.str | None = ...) -> None: ...

class TaskContainer(_Message):
    """TaskContainer is a container that ran a task."""
    id: _b.str
    """Its id."""
    node: _b.str
    """Its node."""
    started_at: _Timestamp
    """When it was granted."""
    finished_at: _Timestamp
    """When it ended, if it has."""
    exit_status: _b.int
    """As in ContainerFinishData, once it has ended."""
    diagnostics: _b.str
    """The first 500 bytes of why it ended. A batch keeps 16 MiB of different ones here, and history has the rest."""
    lost: _b.bool
    """Whether it was lost with its node."""
    def __init__(self, *, id: _b.str | None = ..., node: _b.str | None = ..., started_at: _Timestamp | None = ..., finished_at: _Timestamp | None = ..., exit_status: _b.int | None = ..., diagnostics: _b.str | None = ..., lost: _b.bool | None = ...) -> None: ...

class ShowPipelineRequest(_Message):
    """ShowPipelineRequest asks for an application, and for those that are joined to it by dependencies and reruns."""
    application_id: _b.str
    """The application."""
    def __init__(self, *, application_id: _b.str | None = ...) -> None: ...

class ShowPipelineReply(_Message):
    """ShowPipelineReply answers a ShowPipelineRequest."""
    error: Error
    """Set if the request failed."""
    stages: _c.RepeatedCompositeFieldContainer[Stage]
    """The application itself and the nearest others, 50 at most, in the order of their ids."""
    more: _b.bool
    """Whether the pipeline has further stages."""
    def __init__(self, *, error: Error | None = ..., stages: _Iterable[Stage] | None = ..., more: _b.bool | None = ...) -> None: ...

class Stage(_Message):
    """Stage is a report on one application of a pipeline. One that is no longer kept anywhere has only its id."""
    application_id: _b.str
    """Its id."""
    name: _b.str
    """Its name."""
    state: _b.int
    """Its state."""
    final_status: _b.int
    """Its verdict."""
    dependencies: _c.RepeatedCompositeFieldContainer[Dependency]
    """The applications that it was told to wait for."""
    waits_for: _c.RepeatedScalarFieldContainer[_b.str]
    """The ids of those that it, or some of its tasks, may still be waiting for."""
    begin_at: _Timestamp
    """The time that it waits for, until that has come."""
    rerun_of: _b.str
    """The batch that it reruns, if any."""
    tasks: TaskCounts
    """Set if it is a batch whose tasks can be listed."""
    def __init__(self, *, application_id: _b.str | None = ..., name: _b.str | None = ..., state: _b.int | None = ..., final_status: _b.int | None = ..., dependencies: _Iterable[Dependency] | None = ..., waits_for: _Iterable[_b.str] | None = ..., begin_at: _Timestamp | None = ..., rerun_of: _b.str | None = ..., tasks: TaskCounts | None = ...) -> None: ...

class WebTokenRequest(_Message):
    """WebTokenRequest asks for a token for the web pages and the HTTP API."""
    jwt: _b.str
    """The JWT in the caller's credentials, without their key. To revoke those is to revoke the token."""
    lifetime_ms: _b.int
    """How long the token lasts: from 1 s to 366 days. By default, 12 hours."""
    def __init__(self, *, jwt: _b.str | None = ..., lifetime_ms: _b.int | None = ...) -> None: ...

class WebTokenReply(_Message):
    """WebTokenReply answers a WebTokenRequest."""
    error: Error
    """Set if the request failed."""
    url: _b.str
    """Where the pages are, with no path."""
    token: _b.str
    """The bearer token."""
    expires_at: _Timestamp
    """When it ends."""
    def __init__(self, *, error: Error | None = ..., url: _b.str | None = ..., token: _b.str | None = ..., expires_at: _Timestamp | None = ...) -> None: ...
