/* The most that libmicrohttpd can do on one thread: the same bytes for every request, from memory.
 *
 *     bare_http <PAGE
 *
 * Prints its port on loopback, and serves until it is ended. */
#include <arpa/inet.h>
#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>

/* An answer before the request is complete would close the connection. */
static enum MHD_Result answer(void *response, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **state)
{
    (void)url, (void)method, (void)version, (void)upload;
    *upload_size = 0;
    if (*state)
        return MHD_queue_response(connection, MHD_HTTP_OK, response);
    *state = response;
    return MHD_YES;
}

int main(void)
{
    char *page = NULL;
    size_t room = 0;
    const ssize_t length = getdelim(&page, &room, '\0', stdin);
    struct MHD_Response *response =
        length > 0 ? MHD_create_response_from_buffer((size_t)length, page, MHD_RESPMEM_PERSISTENT)
                   : NULL;
    const struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct MHD_Daemon *server =
        response ? MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, answer, response,
                                    MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_END)
                 : NULL;
    if (server) {
        printf("%u\n", MHD_get_daemon_info(server, MHD_DAEMON_INFO_BIND_PORT)->port);
        fflush(stdout);
    }
    while (server && MHD_run_wait(server, -1) == MHD_YES)
        continue;
    free(page);
    return EXIT_FAILURE;
}
