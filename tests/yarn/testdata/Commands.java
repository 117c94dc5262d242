import java.io.*;
import org.apache.hadoop.mapred.JobClient;
import org.apache.hadoop.util.ToolRunner;
import org.apache.hadoop.yarn.client.cli.*;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.webapp.util.WebServiceClient;

/** Runs Hadoop's commands, one for each line of its input, as their main methods do. That saves starting a JVM for each. */
public class Commands {
  public static void main(String[] unused) throws Exception {
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in));
    PrintStream replies = System.out;
    WebServiceClient.initialize(new YarnConfiguration());
    for (String line; (line = lines.readLine()) != null; ) {
      ByteArrayOutputStream output = new ByteArrayOutputStream();
      System.setOut(new PrintStream(output, true));
      System.setErr(System.out);
      int status = -2;
      try {
        status = run(line.split(" ")[0], line.substring(line.indexOf(' ') + 1).split(" "));
      } catch (Exception e) {
        e.printStackTrace();
      }
      replies.println(output + "\nexit status " + status);
    }
    System.exit(0);
  }

  static int run(String command, String[] args) throws Exception {
    switch (command) {
      case "job":
        return ToolRunner.run(new JobClient(), args);
      case "logs":
        LogsCLI logs = new LogsCLI();
        logs.setConf(new YarnConfiguration());
        return logs.run(args);
      case "queue":
        QueueCLI queue = new QueueCLI();
        queue.setSysOutPrintStream(System.out);
        queue.setSysErrPrintStream(System.err);
        return ToolRunner.run(queue, args);
      default:
        throw new IllegalArgumentException(command);
    }
  }
}
