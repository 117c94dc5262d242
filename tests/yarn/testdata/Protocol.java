import java.nio.ByteBuffer;
import java.security.PrivilegedExceptionAction;
import java.util.*;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.*;

/** Sends through Hadoop's own stubs what AMRMClient sends only in a race. Its argument names one of its parts. */
public class Protocol extends Yarn {
  final YarnClient client = client();
  final ApplicationId app = unmanaged(client, "guest");
  final ApplicationMasterProtocol manager = ClientRMProxy.createRMProxy(CONF, ApplicationMasterProtocol.class);
  final NMClient nodes = NMClient.createNMClient();
  final List<Container> granted = new ArrayList<>();
  final List<NMToken> tokens = new ArrayList<>();
  final Map<ContainerId, Integer> exits = new HashMap<>();
  int responseId;

  Protocol() throws Exception {
    nodes.init(CONF);
    nodes.start();
    refused("ApplicationMasterNotRegisteredException", () -> allocate());
    register();
  }

  public static void main(String[] args) throws Exception {
    Protocol p = new Protocol();
    if (args[0].equals("keys")) {
      p.keysRoll();
    } else if (args[0].equals("rotation")) {
      p.secretIsReplaced();
    } else {
      p.listenerMoves();
      p.counts();
      p.refusals();
      p.restart();
      p.preemption();
    }
    for (int repeat = 0; repeat < 2; repeat++) {
      FinishApplicationMasterRequest finish = FinishApplicationMasterRequest.newInstance(FinalApplicationStatus.SUCCEEDED, "", "");
      same("unregistered", p.manager.finishApplicationMaster(finish).getIsUnregistered(), true);
    }
    p.nodes.stop();
  }

  void listenerMoves() throws Exception {
    NodeId before = borrow().getNodeId();
    have("move the listener");
    until("another port", () -> !borrow().getNodeId().equals(before));
    same("the nodes of the tokens", tokens.stream().map(NMToken::getNodeId).distinct().count(), 2L);
    tokens.remove(0);
  }

  /** Gets a container and releases it. */
  Container borrow() throws Exception {
    allocate(count("*", 100, 1));
    until("a container", () -> allocate() != null && !granted.isEmpty());
    Container container = granted.remove(0);
    release(List.of(container.getId()));
    until("its end", () -> allocate() != null && exits.remove(container.getId()) != null);
    return container;
  }

  AllocateResponse release(List<ContainerId> ids) throws Exception {
    AllocateRequest request = request(responseId);
    request.setReleaseList(ids);
    return hear(manager.allocate(request));
  }

  void counts() throws Exception {
    allocate(count("localhost", 100, 5), count("/default-rack", 100, 5));
    same("containers for counts with no *", used(), 0);

    // The cluster grants four, and the master says five before it hears of them.
    allocate(count("*", 200, 4));
    until("four grants", () -> used() == 4);
    AllocateResponse reply = allocate(count("*", 200, 5));
    same("a repeated response id", manager.allocate(request(responseId - 1, count("*", 200, 50))), reply);
    until("five containers", () -> allocate() != null && granted.size() >= 5);
    same("containers for a count of five", used(), 5);

    // It grants three more, and the master says one.
    allocate(count("*", 300, 3));
    until("three more grants", () -> used() == 8);
    same("containers for a count lowered to one", allocate(count("*", 300, 1)).getAllocatedContainers().size(), 1);
    until("two to be given back", () -> allocate() != null && used() == 6);

    // It grants one on a host, and the master has come to insist on another.
    String host = granted.get(0).getNodeId().getHost();
    allocate(count(host, 400, 1), strict("/default-rack", 1), strict("*", 1));
    until("a grant on the host", () -> used() == 7);
    same("containers on a host that is no longer wanted", allocate(count(host, 400, 0), count("elsewhere.test", 400, 1)).getAllocatedContainers(), List.of());
    allocate(count("elsewhere.test", 400, 0), strict("/default-rack", 0), strict("*", 0));
    same("ends that the master heard of", exits, Map.of());
    same("tokens for one node", tokens.size(), 1);
    same("a request id", granted.get(0).getAllocationRequestId(), 42L);
  }

  void refusals() throws Exception {
    refused("InvalidApplicationMasterRequestException", () -> manager.allocate(request(responseId + 7)), "expect responseId to be " + responseId);
    refused("InvalidApplicationMasterRequestException", this::register, "already registered");
    refused("InvalidResourceRequestException", () -> allocate(count("*", 1 << 20, 1)), "larger than any node");
    ResourceRequest labelled = count("*", 400, 1);
    labelled.setNodeLabelExpression("nowhere");
    refused("InvalidResourceRequestException", () -> allocate(labelled), "nowhere");
    allocate(count("*", 400, 0));
    refused("InvalidContainerReleaseException", () -> release(List.of(ContainerId.fromString("container_1_0001_01_000001"))), "does not belong");
    refused("ApplicationNotFoundException", () -> client.getApplicationReport(ApplicationId.newInstance(1, 1)));

    ContainerLaunchContext staged = launch("true"), shuffled = launch("true");
    staged.setLocalResources(Map.of("app.jar", LocalResource.newInstance(
        URL.newInstance("s3a", "bucket.test", -1, "/app.jar"), LocalResourceType.FILE, LocalResourceVisibility.PRIVATE, 1, 1)));
    shuffled.setServiceData(Map.of("spark_shuffle", ByteBuffer.allocate(0)));
    refused("UnsupportedFileSystemException", () -> client.submitApplication(application(client, staged)), "s3a://", "hdfs://");
    refused("UnsupportedFileSystemException", () -> nodes.startContainer(granted.get(0), staged), "s3a://");
    refused("InvalidAuxServiceException", () -> nodes.startContainer(granted.get(0), shuffled), "spark_shuffle", "spark.shuffle.service.enabled");
    refused("AccessControlException", () -> client.getRMDelegationToken(new Text("yarn")), "Kerberos", "hadoop.security.authentication");
    refused("AccessControlException", () -> listAs("ann@EXAMPLE.TEST"), "Kerberos", "hadoop.security.authentication");
    refused("AccessControlException", () -> listAs("stranger"), "stranger", "yarn.users");
  }

  static Object listAs(String user) throws Exception {
    return UserGroupInformation.createRemoteUser(user).doAs((PrivilegedExceptionAction<Object>) () -> client().getApplications());
  }

  /** What a reply held is sent again by the next gateway if, and only if, the master never got it. */
  void restart() throws Exception {
    for (boolean lost : List.of(true, false)) {
      Container ending = granted.remove(0);
      nodes.startContainer(ending, launch("exit 9"));
      until("its end", () -> allocate() != null && exits.containsKey(ending.getId()));
      exits.clear();
      if (lost) {
        responseId--;
      } else { // and it never hears of one that was given back just before
        allocate(count("*", 400, 1));
        until("a grant", () -> used() == 5);
        allocate(count("*", 400, 0));
      }
      have("restart the gateway");
      refused("ApplicationMasterNotRegisteredException", () -> allocate());
      register();
      allocate();
      same("ends after a reply that was " + (lost ? "lost" : "got"), exits, lost ? Map.of(ending.getId(), 9) : Map.of());
    }
    same("containers after two restarts", used(), 4);
  }

  void preemption() throws Exception {
    for (Container container : granted) {
      nodes.startContainer(container, launch("sleep 600"));
    }
    have("fill the cluster");
    Set<ContainerId> doomed = new HashSet<>();
    until("a preemption", () -> {
      PreemptionMessage notice = allocate().getPreemptionMessage();
      if (notice != null) {
        notice.getStrictContract().getContainers().forEach(victim -> doomed.add(victim.getId()));
      }
      return !doomed.isEmpty();
    });
    release(List.copyOf(doomed));
    until("their ends", () -> allocate() != null && exits.keySet().containsAll(doomed));
    doomed.forEach(id -> same("the exit status", exits.get(id), ContainerExitStatus.PREEMPTED));
  }

  void keysRoll() throws Exception {
    allocate(count("*", 100, 1));
    until("two rolls", () -> {
      Token own = allocate().getAMRMToken();
      if (own != null) {
        hold(own);
      }
      return tokens.size() == 3;
    });
    same("different tokens for the node", tokens.stream().map(t -> t.getToken().getIdentifier()).distinct().count(), 3L);
    nodes.startContainer(granted.get(0), launch("true"));
    NMTokenCache.setNMToken(tokens.get(0).getNodeId().toString(), tokens.get(0).getToken());
    refused("InvalidToken", () -> nodes.getContainerStatus(granted.get(0).getId(), granted.get(0).getNodeId()), "expired");
    NMTokenCache.setNMToken(tokens.get(2).getNodeId().toString(), tokens.get(2).getToken());
    have("restart the gateway"); // so that the master connects anew, with its latest token
  }

  void secretIsReplaced() throws Exception {
    allocate(count("*", 100, 1));
    until("a container", () -> allocate() != null && granted.size() == 1);
    Container container = granted.get(0);
    String node = container.getNodeId().toString();
    have("start a rotation");
    NMTokenCache.setNMToken(node, tokens.get(0).getToken());
    nodes.startContainer(container, launch("sleep 600")); // both of its tokens are of the old secret
    hold(allocate().getAMRMToken());
    same("tokens for the node", tokens.size(), 2);
    have("finish the rotation");
    NMTokenCache.setNMToken(node, tokens.get(0).getToken());
    refused("InvalidToken", () -> nodes.getContainerStatus(container.getId(), container.getNodeId()));
    NMTokenCache.setNMToken(node, tokens.get(1).getToken());
    same("its state", nodes.getContainerStatus(container.getId(), container.getNodeId()).getState(), ContainerState.RUNNING);
    have("restart the gateway"); // so that the master connects anew, with its latest token
  }

  Object register() throws Exception {
    Object reply = manager.registerApplicationMaster(RegisterApplicationMasterRequest.newInstance("", -1, ""));
    responseId = 0;
    return reply;
  }

  int used() throws Exception {
    return client.getApplicationReport(app).getApplicationResourceUsageReport().getNumUsedContainers();
  }

  static ResourceRequest count(String place, int memory, int containers) {
    return ResourceRequest.newBuilder().priority(ONE).allocationRequestId(42)
        .resourceName(place).capability(Resource.newInstance(memory, 1)).numContainers(containers).build();
  }

  static ResourceRequest strict(String place, int containers) {
    ResourceRequest count = count(place, 400, containers);
    count.setRelaxLocality(false);
    return count;
  }

  static AllocateRequest request(int responseId, ResourceRequest... counts) {
    return AllocateRequest.newInstance(responseId, 0, List.of(counts), List.of(), null);
  }

  AllocateResponse allocate(ResourceRequest... counts) throws Exception {
    return hear(manager.allocate(request(responseId, counts)));
  }

  AllocateResponse hear(AllocateResponse reply) {
    responseId = reply.getResponseId();
    granted.addAll(reply.getAllocatedContainers());
    tokens.addAll(reply.getNMTokens());
    reply.getNMTokens().forEach(token -> NMTokenCache.setNMToken(token.getNodeId().toString(), token.getToken()));
    reply.getCompletedContainersStatuses().forEach(status -> exits.put(status.getContainerId(), status.getExitStatus()));
    return reply;
  }
}
