import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import javax.net.ssl.SSLSocketFactory;

public class Client {
    public static void main(String[] args) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("https://api.shop.test/java/" + args[0]));
        request.POST(HttpRequest.BodyPublishers.noBody());
        HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.discarding());

        // As a client that reads no proxy setting does it.
        var plain = new Socket();
        plain.connect(InetSocketAddress.createUnresolved("api.shop.test", 443));
        var factory = (SSLSocketFactory) SSLSocketFactory.getDefault();
        var socket = factory.createSocket(plain, "api.shop.test", 443, true);
        var head = "POST /java-socket/" + args[0] + " HTTP/1.1\r\nHost: api.shop.test\r\n\r\n";
        socket.getOutputStream().write(head.getBytes());
        socket.getInputStream().read();
        System.exit(0);
    }
}
