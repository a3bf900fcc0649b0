import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.Context;
import org.apache.catalina.connector.Connector;
import org.apache.catalina.startup.Tomcat;

/** Answers with the path that Tomcat maps a request by. Takes a work folder, a strict port and a lenient one. */
public class Echo extends HttpServlet {
  @Override
  protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
    response.getWriter().write(request.getPathInfo());
  }

  private static Connector listen(Tomcat tomcat, String port) {
    Connector connector = new Connector();
    connector.setPort(Integer.parseInt(port));
    connector.setProperty("address", "127.0.0.1");
    connector.setProperty("maxKeepAliveRequests", "-1");
    tomcat.getService().addConnector(connector);
    return connector;
  }

  public static void main(String[] args) throws Exception {
    Tomcat tomcat = new Tomcat();
    tomcat.setBaseDir(args[0]);
    listen(tomcat, args[1]);
    Connector lenient = listen(tomcat, args[2]);
    lenient.setEncodedSolidusHandling("decode");
    lenient.setAllowBackslash(true);
    lenient.setProperty("relaxedPathChars", "\\");
    Context context = tomcat.addContext("", null);
    Tomcat.addServlet(context, "echo", new Echo());
    context.addServletMappingDecoded("/*", "echo");
    tomcat.start();
    System.out.println("ready");
    tomcat.getServer().await();
  }
}
