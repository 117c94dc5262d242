import java.io.File;
import java.util.*;
import org.apache.hadoop.yarn.api.protocolrecords.*;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.api.*;
import org.apache.hadoop.yarn.client.api.AMRMClient.ContainerRequest;

/** An ordinary master on AMRMClient and NMClient. With arguments (a file and an archive) it submits itself. */
public class Master extends Yarn {
  static final String[] HOSTS = {"alpha.test", "beta.test", "gamma.test"};

  final AMRMClient<ContainerRequest> manager = AMRMClient.createAMRMClient();
  final NMClient nodes = NMClient.createNMClient();
  final List<ContainerRequest> waiting = new ArrayList<>();
  final List<Container> granted = new ArrayList<>();
  final List<UpdatedContainer> changed = new ArrayList<>();
  final Map<ContainerId, Integer> exits = new HashMap<>();

  public static void main(String[] args) throws Exception {
    if (args.length > 0) {
      submit(args[0], args[1]);
    } else {
      new Master().run();
    }
  }

  static void submit(String file, String archive) throws Exception {
    ContainerLaunchContext master = launch("{{JAVA_HOME}}/bin/java <ADD_OPENS> Master 1><LOG_DIR>/stdout 2><LOG_DIR>/stderr");
    master.setEnvironment(Map.of("CLASSPATH", System.getenv("CLASSPATH"), "JAVA_TOOL_OPTIONS", System.getenv("JAVA_TOOL_OPTIONS"), "FILE", file, "ARCHIVE", archive));
    YarnClient client = client();
    ApplicationSubmissionContext app = application(client, master);
    app.setApplicationName("a Java master");
    app.setKeepContainersAcrossApplicationAttempts(true);
    System.out.println(client.submitApplication(app));
  }

  void run() throws Exception {
    manager.init(CONF);
    manager.start();
    nodes.init(CONF);
    nodes.start();
    RegisterApplicationMasterResponse welcome = manager.registerApplicationMaster("", -1, "");
    if (ContainerId.fromString(System.getenv("CONTAINER_ID")).getApplicationAttemptId().getAttemptId() == 1) {
      first();
      System.out.println("the first attempt is content");
      Runtime.getRuntime().halt(1);
    }
    same("containers from the first attempt", welcome.getContainersFromPreviousAttempts().size(), 1);
    Container left = welcome.getContainersFromPreviousAttempts().get(0);
    same("its state", nodes.getContainerStatus(left.getId(), left.getNodeId()).getState(), ContainerState.RUNNING);
    nodes.stopContainer(left.getId(), left.getNodeId());
    until("it to stop", () -> beat() && exits.containsKey(left.getId()));
    same("its exit status", exits.get(left.getId()), ContainerExitStatus.KILLED_BY_APPMASTER);
    same("containers granted to the second attempt", granted.size(), 0);
    manager.unregisterApplicationMaster(FinalApplicationStatus.SUCCEEDED, "all is well", null);
    nodes.stop();
    manager.stop();
  }

  void first() throws Exception {
    // Each call adds to counts that were made before the last call's grants were seen.
    for (int i = 0; i < 12; i++) {
      waiting.add(new ContainerRequest(Resource.newInstance(100 + 100 * (i % 3), 1), HOSTS, null, ONE));
      manager.addContainerRequest(waiting.get(waiting.size() - 1));
      beat();
    }
    until("every container", () -> beat() && waiting.isEmpty());

    ContainerLaunchContext reader = launch("cat data/in.txt lib/inside.txt 1><LOG_DIR>/stdout; echo $GREETING");
    reader.setEnvironment(Map.of("GREETING", "on {{NM_HOST}}"));
    reader.setLocalResources(Map.of("data/in.txt", local("FILE", LocalResourceType.FILE), "lib", local("ARCHIVE", LocalResourceType.ARCHIVE)));
    Container sleeper = granted.get(0);
    nodes.startContainer(sleeper, launch("sleep 600"));
    nodes.startContainer(granted.get(1), reader);
    manager.releaseAssignedContainer(granted.get(2).getId());
    for (int i = 3; i < granted.size(); i++) {
      nodes.startContainer(granted.get(i), launch("exit " + i));
    }
    until("all but one to end", () -> beat() && exits.size() == 11);
    for (int i = 1; i < granted.size(); i++) {
      same("exit status " + i, exits.get(granted.get(i).getId()), i == 1 ? 0 : i == 2 ? ContainerExitStatus.ABORTED : i);
    }

    Resource larger = Resource.newInstance(777, 2);
    manager.requestContainerUpdate(sleeper, UpdateContainerRequest.newInstance(0, sleeper.getId(), ContainerUpdateType.INCREASE_RESOURCE, larger, null));
    until("the increase", () -> beat() && !changed.isEmpty());
    same("the new size", changed.get(0).getContainer().getResource(), larger);
    same("the new version", changed.get(0).getContainer().getVersion(), 1);
    nodes.updateContainerResource(changed.get(0).getContainer());
  }

  static LocalResource local(String variable, LocalResourceType type) {
    File file = new File(System.getenv(variable));
    return LocalResource.newInstance(URL.fromURI(file.toURI()), type, LocalResourceVisibility.APPLICATION, file.length(), file.lastModified());
  }

  boolean beat() throws Exception {
    AllocateResponse reply = manager.allocate(0.5f);
    for (Container container : reply.getAllocatedContainers()) {
      ContainerRequest request = waiting.stream().filter(r -> r.getCapability().equals(container.getResource())).findFirst()
          .orElseThrow(() -> new AssertionError("nothing waits for " + container));
      same("the priority", container.getPriority(), ONE);
      waiting.remove(request);
      manager.removeContainerRequest(request);
      granted.add(container);
    }
    reply.getCompletedContainersStatuses().forEach(status -> exits.put(status.getContainerId(), status.getExitStatus()));
    changed.addAll(reply.getUpdatedContainers());
    return true;
  }
}
