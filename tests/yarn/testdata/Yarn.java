import java.util.*;
import java.util.concurrent.Callable;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.*;
import org.apache.hadoop.yarn.client.ClientRMProxy;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.util.ConverterUtils;

/** What the test programs share. */
class Yarn {
  static final YarnConfiguration CONF = new YarnConfiguration();
  static final Priority ONE = Priority.newInstance(1);

  static YarnClient client() {
    YarnClient client = YarnClient.createYarnClient();
    client.init(CONF);
    client.start();
    return client;
  }

  static ApplicationSubmissionContext application(YarnClient client, ContainerLaunchContext master) throws Exception {
    ApplicationSubmissionContext app = client.createApplication().getApplicationSubmissionContext();
    app.setAMContainerSpec(master);
    app.setResource(Resource.newInstance(512, 1));
    return app;
  }

  /** Submits an application whose master is this process. */
  static ApplicationId unmanaged(YarnClient client, String queue) throws Exception {
    ApplicationSubmissionContext app = application(client, launch("unused"));
    app.setUnmanagedAM(true);
    app.setQueue(queue);
    ApplicationId id = client.submitApplication(app);
    hold(client.getApplicationReport(id).getAMRMToken());
    return id;
  }

  static void hold(Token masterToken) throws Exception {
    UserGroupInformation.getCurrentUser().addToken(ConverterUtils.convertFromYarn(masterToken, ClientRMProxy.getAMRMTokenService(CONF)));
  }

  static ContainerLaunchContext launch(String command) {
    return ContainerLaunchContext.newInstance(new HashMap<>(), new HashMap<>(), List.of(command), null, null, null);
  }

  static void same(String what, Object got, Object want) {
    if (!Objects.equals(got, want)) {
      throw new AssertionError(what + ": got " + got + ", want " + want);
    }
  }

  static void until(String what, Callable<Boolean> done) throws Exception {
    for (long deadline = System.nanoTime() + 90_000_000_000L; !done.call(); Thread.sleep(50)) {
      if (System.nanoTime() > deadline) {
        throw new AssertionError("gave up waiting for " + what);
      }
    }
  }

  /** Checks that a call throws a class of exception, whose message has all these words. */
  static void refused(String className, Callable<?> call, String... words) {
    try {
      call.call();
    } catch (Exception thrown) {
      Throwable e = thrown instanceof java.lang.reflect.UndeclaredThrowableException ? thrown.getCause() : thrown;
      if (!e.getClass().getSimpleName().equals(className) || !Arrays.stream(words).allMatch(String.valueOf(e.getMessage())::contains)) {
        throw new AssertionError("want " + className + " with " + Arrays.toString(words), e);
      }
      return;
    }
    throw new AssertionError("no " + className + " was thrown");
  }

  /** Has the Go test do something, and waits for it. */
  static void have(String deed) throws Exception {
    System.out.println("please " + deed);
    same("the test's answer", System.in.read(), (int) '\n');
  }
}
